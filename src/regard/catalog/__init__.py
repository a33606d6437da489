"""From names to parts, and from parts to mechanisms."""
