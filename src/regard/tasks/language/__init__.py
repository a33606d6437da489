"""Predicting each next token of running text."""
