"""Decisions from the draws of any trace. Nothing here imports PyMC, ArviZ or a family."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["losses"])
