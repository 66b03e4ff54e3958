"""What a user should know about the data before trusting a result."""
