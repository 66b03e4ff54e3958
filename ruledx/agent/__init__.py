"""Ask a language model, take the vote, and check what it cites."""
