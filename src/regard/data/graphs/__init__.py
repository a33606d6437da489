"""Graphs whose nodes have features and labels: their files, their encoding and their split."""
