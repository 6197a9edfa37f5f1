"""How methods are compared: transfer by equations 2 and 3 of the paper, and the gap between two methods.

`dice` is (stage, site), and stage i learns site i.
"""

import numpy as np

Scores = list[list[float]]
"""The Dice of each test scan of each site."""


def backward_transfer(dice: np.ndarray) -> np.ndarray:
    """Return, for each site but the last, its final Dice less its Dice when it had just been learned."""
    return (dice[-1] - dice.diagonal())[:-1]


def largest_fall(dice: np.ndarray) -> float:
    """Return the most that any site, once learned, lies below its best so far at any later stage."""
    return max(float((np.maximum.accumulate(own) - own).max()) for own in (dice[at:, at] for at in range(len(dice))))


def forward_transfer(dice: np.ndarray, alone: list[float]) -> np.ndarray:
    """Return, for each site but the first, its Dice just before it is learned less that of its own model `alone`."""
    return dice.diagonal(1) - alone


def paired_gap(scores: Scores, reference: Scores) -> tuple[float, float]:
    """Return the lead in the mean of the sites' means, and its standard error from the scans' differences."""
    gaps = [np.subtract(own, other) for own, other in zip(scores, reference, strict=True)]
    error = np.concatenate(gaps).std(ddof=1) * np.sqrt(sum(1 / len(site) for site in gaps)) / len(gaps)
    return float(np.mean([site.mean() for site in gaps])), float(error)
