"""Metrics, intervals and curves for any model's predictions."""
