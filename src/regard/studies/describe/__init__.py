"""The facts about a spec or a model. All are read from the code or measured, and none is listed."""
