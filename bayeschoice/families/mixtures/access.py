"""Get from a user's model to its mixture."""

from typing import TYPE_CHECKING

import pymc as pm

from bayeschoice.model import standing_of

if TYPE_CHECKING:
    from bayeschoice.families.mixtures.family import NormalMixture


def mixture_of(model: pm.Model) -> "NormalMixture":
    from bayeschoice.families.mixtures.family import NormalMixture

    standing = standing_of(model)
    if not isinstance(standing.family, NormalMixture) or not standing.same_data:
        raise ValueError(
            "This needs a model from bc.normal_mixture, with the data that it was built on: build "
            "it again from the DataFrame."
        )
    return standing.family
