"""LightGBM, with its SHAP values and permutation importance."""
