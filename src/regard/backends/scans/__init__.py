"""The recurrence in PyTorch: step by step, and by chunks."""
