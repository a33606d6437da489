"""What `inspect` finds out: as plain data, as pages, and for a terminal."""
