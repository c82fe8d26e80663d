"""How a rule behaves over repeated samples: risk, minimaxity, admissibility and shrinkage."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
