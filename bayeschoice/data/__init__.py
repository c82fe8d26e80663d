"""Checks on users' DataFrames, and the bundled data sets. Nothing here imports PyMC."""
