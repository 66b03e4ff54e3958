"""Asking for votes on one patient, checking them, and adding them up."""
