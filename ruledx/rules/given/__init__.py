"""The user's own list: reading and writing it as text, and fitting it to training rows."""
