"""Template tags about hospitals."""
