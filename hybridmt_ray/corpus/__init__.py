"""Reading and writing corpora, inputs and outputs in every supported format."""
