"""Time series: from a table with a date for each row to values at even steps."""
