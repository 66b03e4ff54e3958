"""From raw cells to numbers and categories."""
