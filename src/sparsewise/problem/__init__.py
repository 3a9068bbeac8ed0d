"""Turn what the user passes into one validated, centred and scaled problem, and map results back."""
