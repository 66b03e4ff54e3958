"""The prompt lab: comparing templates, and auditing whether a model uses the rules."""

# Here so that the command line can show it without loading the audit.
AUDIT_SAMPLE = 60
