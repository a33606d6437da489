"""What `list`, `show` and `check` find out: as plain data, and for a terminal."""
