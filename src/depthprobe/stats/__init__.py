"""Estimates with their intervals, and cross-fitted logistic probes. NumPy and SciPy alone."""
