"""Each task: its data, its loss, its metrics and their slices."""
