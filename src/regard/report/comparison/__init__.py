"""The results of `compare`, `train` and `evaluate`: as a page, charts and terminal tables."""
