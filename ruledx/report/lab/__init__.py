"""What the prompt lab found, as blocks for a terminal and as a page."""
