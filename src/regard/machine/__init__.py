"""The machine that regard runs on."""
