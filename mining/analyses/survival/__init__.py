"""Survival curves and adjusted effects: who lives longer, and why."""
