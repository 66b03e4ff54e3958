"""Load and render prompt templates."""
