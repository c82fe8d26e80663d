from .normal import hierarchical_normal as hierarchical_normal
