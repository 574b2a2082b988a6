"""A Gaussian random field over places, whose first rows are those of known popularity."""

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import cg
from scipy.spatial import KDTree
from scipy.special import softmax

from mitlp_opt.arrays import Floats
from mitlp_opt.runtime.control import Control

_NEIGHBOURS = 10
_MOST_FITTED = 500  # the fit holds every pair of known places
_SHRINKAGE = 0.01


def learn_scales(features: Floats, labels: Floats, control: Control) -> Floats:
    """A factor for each feature, under which the known places best predict one another."""
    step = -(-len(labels) // _MOST_FITTED)
    features, labels = features[::step], labels[::step]
    if len(labels) < 3 or not np.ptp(labels):
        return np.ones(features.shape[1])
    labels = (labels - labels.mean()) / labels.std()
    gaps = (features[:, None] - features) ** 2 / features.shape[1]

    def loss(logs: Floats) -> tuple[float, Floats]:
        control.check()
        closeness = -np.einsum("ijf,f->ij", gaps, np.exp(logs))
        np.fill_diagonal(closeness, -np.inf)
        share = softmax(closeness, axis=1)
        guess = (share * labels).sum(axis=1)
        error = guess - labels
        pull = error[:, None] * share * (labels - guess[:, None])
        slope = -2 * np.exp(logs) * np.einsum("ij,ijf->f", pull, gaps) / len(labels)
        return np.mean(error**2) + _SHRINKAGE * (logs @ logs), slope + 2 * _SHRINKAGE * logs

    start = np.zeros(features.shape[1])
    fit = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(-5, 5)] * len(start))
    scales: Floats = np.exp(fit.x / 2)
    return scales


def affinity_graph(features: Floats, known: int, control: Control) -> csr_array:
    """Each place is joined to the places most like it, and to the known places most like it."""
    size, width = features.shape
    graph = csr_array((size, size))
    for among in features, features[:known]:
        control.check()
        ranks = np.arange(1, min(_NEIGHBOURS, len(among)) + 1)
        distance, other = KDTree(among).query(features, ranks, workers=control.threads)
        place = np.repeat(np.arange(size), len(ranks))
        affinity = np.exp(-(distance.ravel() ** 2) / width) * (place != other.ravel())
        graph = graph.maximum(csr_array((affinity, (place, other.ravel())), (size, size)))
    return graph.maximum(graph.T).tocsr()


def harmonic(graph: csr_array, labels: Floats, doubt: float, control: Control) -> Floats:
    """The field's mean at the unknown places: each is the weighted mean of its neighbours.

    Each also has a neighbour of value 0 and affinity `doubt`, so that a place unlike every known
    one is not taken for an average one. That also makes the system positive definite.
    """
    known = len(labels)
    rows = graph[known:]
    degree = rows.sum(axis=1) + doubt
    # Factorising a nearest-neighbour graph of many dimensions would fill it in.
    values: Floats = cg(
        diags_array(degree) - rows[:, known:],
        rows[:, :known] @ labels,
        rtol=1e-10,
        M=diags_array(1 / degree),
        callback=lambda _: control.check(),
    )[0]
    return values
