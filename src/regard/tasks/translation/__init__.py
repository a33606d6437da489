"""Translation, from sentence pairs."""
