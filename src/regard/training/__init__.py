"""One trainer, for every task and model."""
