"""What `regard bench` measured: as plain data, as tables for a terminal, and as pages."""
