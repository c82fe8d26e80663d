from .checks import acf as acf
from .checks import residuals as residuals
from .checks import spectrum as spectrum
from .factories import ar as ar
from .factories import arma as arma
from .factories import ma as ma
