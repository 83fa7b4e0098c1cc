"""Which branches of findings, or of documents, occur together."""
