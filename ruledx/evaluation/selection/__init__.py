"""Feature selection by Apriori and by gain ratio, as scikit-learn transformers."""
