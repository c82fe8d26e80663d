from .closed_form import posterior as posterior
from .closed_form import predictive as predictive
from .factory import conjugate as conjugate
from .nonparametric import dirichlet_process as dirichlet_process
