"""Transformer translation. Imports without pydantic, MeCab or Ray."""
