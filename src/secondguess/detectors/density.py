"""These detectors ask how far an answer's states lie from those of other answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from secondguess.detectors.registry import Fit, register
from secondguess.records import Floats, Generation, Inspection

RIDGE = 1e-3


@dataclass(frozen=True)
class Gaussian:
    """A Gaussian is kept as its principal axes, since features often outnumber answers."""

    mean: Floats  # (d,)
    axes: Floats  # (k, d): orthogonal, and each as long as the standard deviation along it
    variances: Floats  # (k,)
    ridge: float

    def distance(self, state: Floats) -> float:
        return float(self.distances(state[None])[0])

    def distances(self, states: Floats) -> Floats:
        """Return the squared Mahalanobis distances, by Woodbury's identity."""
        offsets = states - self.mean
        explained = ((offsets @ self.axes.T) ** 2 / (self.variances + self.ridge)).sum(1)
        return np.asarray(((offsets**2).sum(1) - explained) / self.ridge)


def fit_gaussian(datasets: Sequence[Sequence[Floats]]) -> Gaussian | None:
    from sklearn.decomposition import PCA, KernelPCA  # the planner's environment lacks it

    rows = np.array([s for s in chain(*datasets) if np.isfinite(s).all()], dtype=np.float64)
    if len(rows) < 2 or not np.ptp(rows, axis=0).any():
        return None
    mean = rows.mean(0)
    centred = rows - mean
    if len(rows) > len(mean):
        pca = PCA(svd_solver="covariance_eigh").fit(centred)
        axes = pca.components_ * np.sqrt(pca.explained_variance_)[:, None]
    else:  # the rows' Gram matrix is the smaller one, and three times as fast as PCA's SVD
        axes = KernelPCA(kernel="linear").fit(centred).eigenvectors_.T @ centred
        axes /= np.sqrt(len(rows) - 1)
    variances = (axes**2).sum(1)
    return Gaussian(mean, axes, variances, RIDGE * variances.sum() / len(mean))


_FIT = Fit(lambda generation, inspection: inspection.mean_state, fit_gaussian)


@register(
    "mahalanobis",
    "Mahalanobis",
    "Lee et al., 2018; Ren et al., 2022",
    fit=_FIT,
    deviation="The covariance gets a ridge of 0.001 times its mean variance.",
)
def mahalanobis(generation: Generation, inspection: Inspection, fitted: Gaussian | None) -> float:
    """The squared Mahalanobis distance of the last layer's mean state over prompt and answer."""
    return fitted.distance(inspection.mean_state) if fitted else np.nan


@register(
    "relative-mahalanobis",
    "Relative Mahalanobis",
    "Ren et al., 2022",
    fit=_FIT,
    background="required",
    deviation="The background is the study's other datasets, not C4.",
)
def relative_mahalanobis(
    generation: Generation,
    inspection: Inspection,
    fitted: Gaussian | None,
    background: Gaussian | None,
) -> float:
    """`mahalanobis`, minus the same under the background's Gaussian."""
    foreground = mahalanobis(generation, inspection, fitted)
    return foreground - mahalanobis(generation, inspection, background)
