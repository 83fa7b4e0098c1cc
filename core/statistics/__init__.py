"""Estimates with 95% intervals: proportions, rates, survival curves and regressions."""
