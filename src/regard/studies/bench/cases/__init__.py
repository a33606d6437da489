"""The cases of the fixed suites. Each enters regard and its peers in a race."""
