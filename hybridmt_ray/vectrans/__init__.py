"""Vec-trans: move a source's sentence vector toward its translation's."""
