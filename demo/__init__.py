"""Synthetic hospitals, people and patients for the demo and the benchmarks."""
