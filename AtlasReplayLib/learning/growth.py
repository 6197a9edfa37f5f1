"""How a new cohort changes the atlas."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from AtlasReplayLib.atlas.protocol import recognised
from AtlasReplayLib.atlas.prototype import Prototype
from AtlasReplayLib.errors import AtlasReplayError, Option
from AtlasReplayLib.files import free_name
from AtlasReplayLib.learning.cohort_prototypes import likeness, nearest, private_prototype, sharing_zones

FAMILIAR_LIKENESS = 0.85
_LONGEST_NAME = 60


def require_fit_name(name: str | None) -> None:
    if name is None:
        return
    if not (name == name.strip() and name.isprintable() and 0 < len(name) <= _LONGEST_NAME):
        raise AtlasReplayError(f"{name!r} cannot name a prototype. Use 1 to {_LONGEST_NAME} printable characters.")


def grown_atlas(
    prototypes: Mapping[str, Prototype], plain: Prototype, *, name: str | None, public_data: bool
) -> tuple[dict[str, Prototype], str]:
    """Return the atlas with the cohort whose average is `plain`, and the name of the prototype that stands for it.

    A familiar cohort refines its prototype, as does one that is given an existing name. Any other adds one.
    """
    closest = nearest(plain, prototypes.values())
    if name is not None:
        known = next((one for one in prototypes.values() if one.name.casefold() == name.casefold()), None)
    else:
        known = _familiar(plain, closest, prototypes)
    if known is None:
        own = plain if public_data else private_prototype(plain, closest)
        own = replace(own, name=name or free_name(f"local-{plain.coil}", prototypes))
    elif known.coil != plain.coil:
        raise AtlasReplayError(
            f"The prototype {known.name} is for {known.coil} coils. Give another name with ", Option("name"), "."
        )
    else:
        own = _refined(known, plain)
    return sharing_zones({**prototypes, own.name: own}.values()), own.name


def _familiar(plain: Prototype, closest: Prototype, prototypes: Mapping[str, Prototype]) -> Prototype | None:
    """Looks alone would take another hospital's cohort for a known site, and then change that site's results."""
    protocols = {name: one.protocol for name, one in prototypes.items() if one.coil == plain.coil}
    name = plain.protocol and recognised(protocols, np.array(plain.protocol.mean))
    known = prototypes[name] if name else closest
    is_same_site = known.coil == plain.coil and bool(name or not known.protocol)
    return known if is_same_site and likeness(plain, known) >= FAMILIAR_LIKENESS else None


def _refined(known: Prototype, plain: Prototype) -> Prototype:
    """Move the shading towards the cohort's, by its share of the scans. The texture stays, as replay needs it."""
    scan_count = known.scan_count + plain.scan_count
    channels = private_prototype(plain, known).channels
    channels[0] += (known.channels[0] - channels[0]) * known.scan_count / scan_count
    return replace(known, channels=channels, scan_count=scan_count)
