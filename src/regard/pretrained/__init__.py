"""Published checkpoints on our own architectures. A family is a table of settings and names."""
