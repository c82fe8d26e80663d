from . import datasets as datasets
from . import priors as priors
from .decisions import losses as losses
from .decisions.actions import decide as decide
from .decisions.estimates import estimate as estimate
from .decisions.hypotheses import hypothesis as hypothesis
from .decisions.information import value_of_information as value_of_information
from .decisions.regions import hpd as hpd
from .families.hierarchies.normal import hierarchical_normal as hierarchical_normal
from .families.series.factories import ar as ar
from .sampling.driver import sample as sample
from .trace import SamplingWarning as SamplingWarning

__version__: str
