"""Pages, charts and terminal tables, drawn from the plain data of `regard.results`."""
