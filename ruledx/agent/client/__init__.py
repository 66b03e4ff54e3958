"""Sending requests to a model: addresses and keys, failures, retries and limits."""
