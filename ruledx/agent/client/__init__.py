"""Talking to an OpenAI-compatible server: keys, the client, failures and limits."""
