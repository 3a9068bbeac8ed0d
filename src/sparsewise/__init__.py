"""Linear regression with many candidate predictors."""
