"""Parts whose cost is linear in the length: fixed states, and compressed keys."""
