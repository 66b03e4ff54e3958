"""The rule, its coverage, and the miners that find lists of rules."""
