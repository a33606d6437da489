"""Tables in every format: their rows as a stream, and a sheet of named columns."""
