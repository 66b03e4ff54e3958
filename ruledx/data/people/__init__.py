"""Which rows are one person, so that they stay on one side of every split."""
