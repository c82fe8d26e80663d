from .description import describe as describe
from .improper import power as power
from .improper import reciprocal as reciprocal
