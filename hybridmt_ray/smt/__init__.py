"""Phrase-based statistical translation."""
