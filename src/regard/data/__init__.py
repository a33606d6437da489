"""Readers, the generated corpus, vocabularies and batching."""
