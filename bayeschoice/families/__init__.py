"""The model factories, one subpackage per family."""

import pkgutil

import lazy_loader

_FAMILIES = [module.name for module in pkgutil.iter_modules(__path__)]
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=_FAMILIES)
