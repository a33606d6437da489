"""Published encoders, which label texts or fill in their hidden words."""
