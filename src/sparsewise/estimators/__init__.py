"""The scikit-learn classes: each validates, calls a solver and stores attributes."""
