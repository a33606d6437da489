"""Sentence pairs, from aligned files, tables and translation memories."""

from regard.data.pairs.read import check_direction, corpus_name, read_pairs

__all__ = ["check_direction", "corpus_name", "read_pairs"]
