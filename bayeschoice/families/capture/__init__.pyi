from .closed import closed_population as closed_population
from .factories import arnason_schwarz as arnason_schwarz
from .factories import cormack_jolly_seber as cormack_jolly_seber
from .fit import goodness_of_fit as goodness_of_fit
from .layouts import from_m_array as from_m_array
from .layouts import from_records as from_records
from .layouts import read_mark as read_mark
from .layouts import two_samples as two_samples
