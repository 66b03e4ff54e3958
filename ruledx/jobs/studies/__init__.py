"""Four published studies, each run as published and again with rows held out."""
