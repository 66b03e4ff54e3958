"""Read a table, type its columns, check it and split it."""
