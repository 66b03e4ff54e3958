"""Terminal views, plots, the HTML report and the local page."""
