"""Pages, charts and terminal tables, drawn from plain data. A folder serves a kind of study."""
