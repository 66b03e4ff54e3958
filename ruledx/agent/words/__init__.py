"""Checking what a reason says against the patient and the rules."""
