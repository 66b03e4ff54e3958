"""Runs, metrics, baselines, comparisons and the published studies."""
