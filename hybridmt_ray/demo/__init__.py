"""The synthetic corpus that the demo and the tests train on."""
