"""Association rules, sequences and star patterns: their searches, and the list and files that they share."""
