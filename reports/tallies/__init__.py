"""What is counted. A tally is defined once, and gives live figures, a release's cells and patient lists."""
