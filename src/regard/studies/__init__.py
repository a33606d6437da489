"""What a user asks for: a training, a comparison, a score, a benchmark."""
