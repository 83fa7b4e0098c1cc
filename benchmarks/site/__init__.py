"""A whole installation, for the suites that time the product as its users meet it."""
