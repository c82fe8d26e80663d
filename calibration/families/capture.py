"""Capture-recapture, simulated animal by animal. A size is a number of occasions or of animals."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, gammaln

from calibration.design import LOG_LIKELIHOOD, Design, Simulation
from calibration.laws import Law

OCCASIONS, SITES = 4, "ABC"
#: Enough for a model by time to be sampled by Hamiltonian Monte Carlo.
MANY_OCCASIONS = 14


def _frame(codes, symbols):
    return pd.DataFrame({"history": ["".join(symbols[code] for code in row) for row in codes]})


def closed(kind, rng, truth, occasions):
    total, everyone = int(truth["N"]), np.arange(truth["N"])
    caught = np.zeros((total, occasions), bool)
    for t in range(occasions):
        if kind == "Darroch":
            caught[rng.choice(everyone, 8 + 2 * t, replace=False), t] = True
        elif kind == "Mb":
            caught[:, t] = rng.random(total) < np.where(caught.any(axis=1), truth["c"], truth["p"])
        else:
            caught[:, t] = rng.random(total) < np.broadcast_to(truth["p"], occasions)[t]
    caught = caught[caught.any(axis=1)]
    marked = caught.cumsum(axis=1) - caught > 0

    def quantities(v):
        size, catches = v["N"][:, None], caught.sum(axis=0)
        if kind == "Darroch":
            terms = gammaln(size - catches + 1) - gammaln(size + 1)
        elif kind == "Mb":
            again, known = (caught & marked).sum(axis=0), marked.sum(axis=0)
            terms = _trials(catches - again, size - known, v["p"]) + _trials(again, known, v["c"])
        else:
            terms = _trials(catches, size, v["p"])
        orderings = gammaln(v["N"] + 1) - gammaln(v["N"] - len(caught) + 1)
        return v | {LOG_LIKELIHOOD: orderings + terms.sum(axis=1)}

    arguments = {"history": "history", "kind": kind}
    return Simulation(_frame(caught.astype(int), "01"), arguments, quantities)


def _trials(successes, trials, p):
    p = p.reshape(len(p), -1)
    return successes * np.log(p) + (trials - successes) * np.log1p(-p)


@dataclass(frozen=True)
class Fieldwork:
    """The times between occasions, the sites, and the chance that a recapture is not released."""

    intervals: tuple = (1,) * (OCCASIONS - 1)
    sites: int = 1
    loss: float = 0.0


def open_population(rates, arguments, fieldwork, rng, truth, animals):
    """``rates`` gives survival and capture by (draw, animal, interval, site), and the moves."""
    sites, intervals = fieldwork.sites, np.array(fieldwork.intervals)
    steps = len(intervals)
    first = np.arange(animals) // 2 % steps
    x = np.kron(rng.normal(size=animals // 2), [1, -1])  # centred within each cohort
    shape = (animals, steps, sites)

    def expanded(v):
        phi, p, psi = rates(v, x)
        phi = phi ** intervals[:, None]
        return *(np.broadcast_to(rate, (len(rate), *shape)) for rate in (phi, p)), psi

    phi, p, psi = (rate[0] for rate in expanded({name: t[None] for name, t in truth.items()}))
    codes = np.zeros((animals, steps + 1), int)
    last = np.full(animals, steps)  # the last occasion at which each could be caught
    counts = np.ones(animals, int)
    for i in range(animals):
        site = i % sites
        codes[i, first[i]] = 1 + site
        for t in range(first[i], steps):
            if rng.random() > phi[i, t, site]:
                break
            site = rng.choice(sites, p=psi[site])
            codes[i, t + 1] = (1 + site) * (rng.random() < p[i, t, site])
            if codes[i, t + 1] and fieldwork.loss and rng.random() < fieldwork.loss:
                last[i], counts[i] = t + 1, -1
                break

    def quantities(v):
        return v | {LOG_LIKELIHOOD: _forward(codes, first, last, *expanded(v))}

    frame = _frame(codes, "01" if sites == 1 else "0" + SITES).assign(x=x, n=counts)
    options = {"history": "history", "count": "n", "intervals": intervals, **arguments}
    return Simulation(frame, options, quantities)


def _forward(codes, first, last, phi, p, psi):
    """The forward recursion, over being alive at each site and being dead."""
    at_site = codes[:, :, None] == 1 + np.arange(psi.shape[-1])
    alive, dead = np.zeros(phi[:, :, 0].shape), np.zeros(phi.shape[:2])
    final = np.zeros(dead.shape)
    for t in range(codes.shape[1] - 1):
        alive += at_site[:, t] * (first == t)[:, None]
        unseen = codes[:, t + 1] == 0
        dead = (dead + (alive * (1 - phi[:, :, t])).sum(axis=-1)) * unseen
        detection = np.where(unseen[:, None], 1 - p[:, :, t], p[:, :, t] * at_site[:, t + 1])
        alive = (alive * phi[:, :, t]) @ psi * detection
        final += (last == t + 1) * (dead + alive.sum(axis=-1))
    return np.log(final).sum(axis=1)


def by_time(v, x):
    phi, p = (v[name].reshape(len(v[name]), 1, -1, 1) for name in ("phi", "p"))
    return phi, p, np.ones((len(p), 1, 1))


def by_animal(v, x):
    phi = expit(v["phi_intercept"][:, None] + v["phi_beta"] * x)
    return phi[:, :, None, None], v["p"][:, None, None, None], np.ones((len(phi), 1, 1))


def by_site(v, x):
    return v["phi"][:, None, None], v["p"][:, None, None], v["psi"]


def _closed(kind, label, priors, sizes=(2, 5, 3), fixed=None):
    return Design("closed_population", label, priors, partial(closed, kind), sizes, fixed)


def _open(label, rates, priors, fixed=None, fieldwork=None, **arguments):
    fieldwork = fieldwork or Fieldwork()
    factory = "cormack_jolly_seber" if fieldwork.sites == 1 else "arnason_schwarz"
    simulate = partial(open_population, rates, arguments, fieldwork)
    return Design(factory, label, priors, simulate, (6, 150, 42), fixed)


def _beta(alpha, beta, size=None):
    return Law("Beta", size, alpha=alpha, beta=beta)


_BOUNDED, _POISSON = Law("DiscreteUniform", lower=20, upper=300), Law("Poisson", mu=30)

DESIGNS = [
    _closed("M0", "M0", {"N": _BOUNDED, "p": _beta(4, 8)}, fixed={"N": 120, "p": 0.2}),
    _closed("Mt", "Mt, two occasions", {"N": _POISSON, "p": _beta(4, 8, 2)}, (2,)),
    _closed("Mt", "Mt, four occasions", {"N": _BOUNDED, "p": _beta(2, 6, 4)}, (4,)),
    _closed("Darroch", "Darroch", {"N": _BOUNDED}, fixed={"N": 60}),
    _closed("Mb", "Mb", {"N": _BOUNDED, "p": _beta(4, 8), "c": _beta(2, 2)}),
    _closed("M0", "M0, bounded p", {"N": _POISSON, "p": Law("Uniform", lower=0.15, upper=0.6)}),
    _open("constant", by_time, {"phi": _beta(3, 2), "p": _beta(2, 2)}, {"phi": 0.7, "p": 0.6}),
    _open(
        "by time",
        by_time,
        {"phi": _beta(1, 1, OCCASIONS - 1), "p": _beta(1, 1, OCCASIONS - 1)},
        survival="~time",
        capture="~time",
    ),
    _open(
        "individual covariate",
        by_animal,
        {
            "phi_intercept": Law("Normal", mu=0.5, sigma=1),
            "phi_beta": Law("Normal", 1, mu=0, sigma=1),
            "p": _beta(2, 2),
        },
        survival="~x",
    ),
    _open(
        "two sites",
        by_site,
        {"phi": _beta(4, 2, 2), "p": _beta(2, 2, 2), "psi": Law("Dirichlet", 2, a=[2.0, 2.0])},
        {"phi": [0.8, 0.65], "p": [0.6, 0.5], "psi": [[0.8, 0.2], [0.3, 0.7]]},
        Fieldwork(sites=2),
    ),
    _open(
        "unequal intervals and losses",
        by_time,
        {"phi": _beta(4, 2, OCCASIONS - 1), "p": _beta(2, 2, OCCASIONS - 1)},
        fieldwork=Fieldwork((0.5, 1, 2.5), loss=0.25),
        survival="~time",
        capture="~time",
    ),
    _open(
        "many occasions",
        by_time,
        {"phi": _beta(4, 1, MANY_OCCASIONS - 1), "p": _beta(1, 1, MANY_OCCASIONS - 1)},
        fieldwork=Fieldwork(tuple(np.resize([1, 0.5, 1.5], MANY_OCCASIONS - 1)), loss=0.1),
        survival="~time",
        capture="~time",
    ),
    _open(
        "three sites",
        by_site,
        {"phi": _beta(4, 2, 3), "p": _beta(2, 2, 3), "psi": Law("Dirichlet", 3, a=[2.0] * 3)},
        fieldwork=Fieldwork((2, 0.5, 1), sites=3, loss=0.15),
    ),
]
