"""Terminal views, plots and HTML pages, made from typed records."""
