"""Which prototype's mask becomes the result."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from AtlasReplayLib.atlas.protocol import recognised
from AtlasReplayLib.atlas.prototype import Prototype
from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.names import COILS


@dataclass(frozen=True)
class Selection:
    """The prototypes that may be used, and what narrowed them down."""

    names: tuple[str, ...]
    source: Literal["automatic", "coil", "dicom", "prototype"]

    def best(self, scores: Mapping[str, float]) -> str:
        return max(self.names, key=scores.__getitem__)

    def owner(self, prototypes: Mapping[str, Prototype], acquired: np.ndarray) -> str | None:
        """Return the fine-tuned prototype whose norms a scan gets: the user's choice, or that of the scan's site."""
        protocols = {name: prototypes[name].protocol for name in self.names}
        name = self.names[0] if self.source == "prototype" else recognised(protocols, acquired)
        return name if name and prototypes[name].norms else None

    def without_other_owners(self, prototypes: Mapping[str, Prototype], owner: str | None) -> "Selection":
        """A prototype that was fine-tuned for one site must not change the results of another."""
        kept = [name for name in self.names if name == owner or not prototypes[name].norms]
        served = {prototypes[name].coil for name in kept}
        return replace(self, names=(*kept, *(name for name in self.names if prototypes[name].coil not in served)))


def select(
    prototypes: Mapping[str, Prototype], *, name: str | None, coil: str | None, tagged_coil: str | None
) -> Selection:
    """Narrow the prototypes by the user's choice or, failing that, by the coil that the DICOM tags name."""
    if name is not None and coil is not None:
        raise AtlasReplayError("Both a prototype and a coil type were chosen. Choose one of the two.")
    if name is not None:
        return Selection((_matching_name(prototypes, name),), "prototype")
    if coil is not None:
        names = _of_coil(prototypes, known_coil(coil))
        if not names:
            raise AtlasReplayError(f"This model has no {coil} prototype. Choose automatic selection or another model.")
        return Selection(names, "coil")
    if tagged_coil and (names := _of_coil(prototypes, tagged_coil)):
        return Selection(names, "dicom")
    return Selection(tuple(prototypes), "automatic")


def known_coil(typed: str) -> str:
    coil = typed.strip().casefold()
    if coil not in COILS:
        raise AtlasReplayError(f"Unknown coil type {typed!r}. Choose one of: {', '.join(COILS)}.")
    return coil


def missing_zones_note(prototype: Prototype) -> str:
    return (
        f"Only the whole gland is outlined: this model has learned no zones from {prototype.coil} coil scans. "
        "Fine-tune on such scans with zone labels to get them."
    )


def _matching_name(prototypes: Mapping[str, Prototype], typed: str) -> str:
    for name in prototypes:
        if name.casefold() == typed.strip().casefold():
            return name
    raise AtlasReplayError(f"Unknown prototype {typed!r}. Choose one of: {', '.join(prototypes)}.")


def _of_coil(prototypes: Mapping[str, Prototype], coil: str) -> tuple[str, ...]:
    return tuple(name for name, prototype in prototypes.items() if prototype.coil == coil)
