"""Simulation-based calibration of every factory, and the coverage of its default intervals."""
