"""Rules, their weights and their file, and the miners that find them."""
