"""Models and feature selectors, compared on the same repeated splits."""
