"""Decisions from the draws of any trace. Nothing here imports PyMC, ArviZ or a family."""
