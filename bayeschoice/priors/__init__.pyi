from .description import describe as describe
from .description import text as text
from .elicitation import elicit as elicit
from .improper import power as power
from .improper import reciprocal as reciprocal
