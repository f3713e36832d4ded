"""Reading and writing each file format, cleaning corpora and planning shards."""
