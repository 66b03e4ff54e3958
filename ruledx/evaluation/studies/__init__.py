"""Four published studies, each a recipe over the benchmark's parts."""
