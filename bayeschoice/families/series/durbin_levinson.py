"""The Durbin-Levinson map from partial autocorrelations to stationary coefficients."""

import pytensor.tensor as pt
from pytensor.graph import Variable

from bayeschoice.graphs.ops import subgraph


def stages(pacf: Variable) -> list[Variable]:
    """The coefficients of the best linear predictors of orders 1 to p."""
    found = [pacf[:1]]
    for k in range(1, pacf.type.shape[0]):
        found.append(pt.concatenate([found[-1] - pacf[k] * found[-1][::-1], pacf[k : k + 1]]))
    return found


@subgraph
def coefficients(pacf: Variable) -> Variable:
    return pt.specify_shape(stages(pacf)[-1], pacf.type.shape)
