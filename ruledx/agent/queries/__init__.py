"""Sending any question to a model several times, and keeping the replies."""
