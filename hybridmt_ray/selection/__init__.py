"""Choosing among the engines' candidates."""
