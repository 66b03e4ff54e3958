"""`ruledx dictionary`: a data dictionary from ruledx's guesses and a model's advice."""
