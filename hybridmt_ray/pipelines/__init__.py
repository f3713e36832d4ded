"""The flows that run on Ray. No other package imports it."""
