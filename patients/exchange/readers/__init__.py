"""A reader per format. A file's content decides which, never its name."""
