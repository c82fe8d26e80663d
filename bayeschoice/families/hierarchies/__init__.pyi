from .counts import hierarchical_binomial as hierarchical_binomial
from .counts import hierarchical_poisson as hierarchical_poisson
from .normal import hierarchical_normal as hierarchical_normal
from .rats import rat_hierarchy as rat_hierarchy
