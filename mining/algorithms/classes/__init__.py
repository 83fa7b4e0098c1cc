"""Latent class analysis: Naive Bayes with the class unknown, fitted by expectation-maximisation (EM)."""
