"""From a DataFrame to a checked posterior and a Bayes estimate, on PyMC.

The public names are listed in ``__init__.pyi``. Each is imported on first use, so PyMC is loaded
only when a model is built.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
