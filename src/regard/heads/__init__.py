"""Head layouts: how a layer gets its queries, keys and values."""
