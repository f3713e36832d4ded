"""The steps of a translation, each a function that fills in more of a batch."""
