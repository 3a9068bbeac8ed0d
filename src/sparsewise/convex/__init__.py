"""Everything over the ℓ1 norm: the Lasso path, constrained least squares and the EWA samplers."""
