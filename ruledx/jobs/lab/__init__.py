"""The prompt lab: comparing templates, and auditing whether a model uses the rules."""
