"""Position schemes: how a model tells where a token stands."""
