"""The miners and classifiers. They work on arrays and frames, and know nothing of Django.

The miners are `frequent` (itemsets, rules, sequences, stars), `utility`, `episodes` and `subtrees`. They
share `compiled` (Numba), `runner` (threads), `control`, `thresholds`, `patterns`, `reading` and `writing`.
The classifiers are `bayes` and `logistic`; `evaluation` and `validation` measure them.
"""
