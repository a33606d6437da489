"""One search, for every task and model."""
