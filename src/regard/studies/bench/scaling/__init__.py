"""`regard bench scaling`: time, memory and cache against length, for any specs and baselines."""
