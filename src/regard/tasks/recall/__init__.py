"""Multi-query associative recall: how many key-value pairs a model can keep."""
