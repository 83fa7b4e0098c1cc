"""Frequent subtrees: induced or embedded, ordered or not, under three kinds of support."""
