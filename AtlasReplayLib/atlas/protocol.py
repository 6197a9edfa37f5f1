"""Telling a site's scans by how they were acquired, which says nothing about any patient."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

# Of the logarithms of pixel size, slice spacing, width and length. Slices are added to suit the patient.
_LEAST_SPREADS = (0.04, 0.02, 0.04, 0.1)
_FARTHEST_SPREADS = 4.0  # as a root mean square
_LATER_ODDS = 3.0  # where two sites scan alike, the model is likelier to be at the one that fine-tuned it last


def acquisition(spacing_mm: Sequence[float], extent_mm: Sequence[float]) -> np.ndarray:
    """Return what a Protocol describes, from a scan's (x, y, z) sizes."""
    spacing, extent = np.log(spacing_mm), np.log(extent_mm)
    return np.array([spacing[:2].mean(), spacing[2], extent[:2].mean(), extent[2]])


@dataclass(frozen=True)
class Protocol:
    """The mean and the standard deviation of a site's acquisitions, rounded."""

    mean: list[float]
    spread: list[float]

    @classmethod
    def of(cls, acquisitions: Sequence[np.ndarray]) -> "Protocol":
        return cls._rounded(np.mean(acquisitions, axis=0), np.std(acquisitions, axis=0))

    def joined(self, other: "Protocol") -> "Protocol":
        means, variances = np.array([self.mean, other.mean]), np.square([self.spread, other.spread])
        return self._rounded(means.mean(axis=0), np.sqrt(variances.mean(axis=0) + means.var(axis=0)))

    def drawn(self, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return the (x, y, z) spacing and extent of a scan that the site might make."""
        spread = np.sqrt(np.maximum(np.square(self.spread) - np.square(_LEAST_SPREADS), 0))
        sizes_mm = np.exp(self.mean + spread * random.normal(size=4).clip(-1.5, 1.5))
        return sizes_mm[[0, 0, 1]], sizes_mm[[2, 2, 3]]

    def log_likelihood(self, acquired: np.ndarray) -> float:
        """Minus infinity for a scan that is plainly not the site's."""
        squares = np.square((acquired - self.mean) / self.spread)
        if squares.mean() > _FARTHEST_SPREADS**2:
            return -np.inf
        return float(-np.log(self.spread).sum() - squares.sum() / 2)

    @classmethod
    def _rounded(cls, mean: np.ndarray, spread: np.ndarray) -> "Protocol":
        spread = np.maximum(np.ceil(spread / 0.02 - 0.1) * 0.02, _LEAST_SPREADS)
        return cls((np.round(mean / 0.02) * 0.02).round(2).tolist(), spread.round(2).tolist())


def recognised(protocols: Mapping[str, Protocol | None], acquired: np.ndarray) -> str | None:
    """Return the name of the protocol that a scan follows, if any. `protocols` run from oldest to newest."""
    name, best = None, -np.inf
    for candidate, protocol in protocols.items():
        if protocol and (likelihood := protocol.log_likelihood(acquired)) + np.log(_LATER_ODDS) > best:
            name, best = candidate, max(best, likelihood)
    return name
