"""Hybrid SMT + NMT bulk translation on Ray."""
