"""Metrics, statistics, the models to compare with, and feature selectors. It writes no file."""
