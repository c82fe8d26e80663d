from .factory import exact_moments as exact_moments
from .factory import linear_regression as linear_regression
from .recipes import conjugate_normal as conjugate_normal
from .recipes import g_prior as g_prior
from .selection import select_variables as select_variables
