"""The local page of `ruledx serve`, and its JSON API."""
