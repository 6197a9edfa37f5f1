"""The gland's 38 sectors of PI-RADS v2.1, and our own rule for where they lie.

Only the two zones were learned from labels. All else, CZ and AS included, is placed by position.
"""

import numpy as np

SIDES = ("right", "left")
LEVELS = ("base", "mid", "apex")
_ZONED_REGIONS = ("PZa", "PZpl", "PZpm", "TZa", "TZp", "AS", "CZ")
_PLAIN_REGIONS = ("anterior", "posterior")


def sector_names(has_zones: bool) -> dict[int, str]:
    """Return the names by label.

    >>> len(sector_names(True)), sector_names(True)[2], sector_names(False)[12]
    (38, 'right base PZpl', 'left apex posterior')
    """
    regions = _ZONED_REGIONS if has_zones else _PLAIN_REGIONS
    names = (f"{side} {level} {region}" for side in SIDES for level in LEVELS for region in regions)
    return dict(enumerate((name for name in names if "CZ" not in name or "base" in name), 1))


def sector_labels(
    leftward: np.ndarray, backward: np.ndarray, level: np.ndarray, peripheral: np.ndarray | None
) -> np.ndarray:
    """`leftward` runs from -1 to 1 and `backward` from 0 to 1 across an axial cut. `level` indexes LEVELS."""
    if peripheral is None:
        region = (backward >= 0.5).astype(int)
    else:
        lateral = np.abs(leftward)
        rules = {
            "PZa": peripheral & (backward < np.where(level == 0, 0.62, 0.52)),
            "PZpm": peripheral & (lateral < 0.35),
            "PZpl": peripheral,
            "AS": backward < 0.2 - 0.25 * lateral**2,
            "CZ": (level == 0) & (backward > 0.6 + 0.25 * lateral**2),
            "TZa": backward < 0.48,
        }
        region = np.select(list(rules.values()), list(map(_ZONED_REGIONS.index, rules)), _ZONED_REGIONS.index("TZp"))
    label_of = {name: label for label, name in sector_names(peripheral is not None).items()}
    regions = _PLAIN_REGIONS if peripheral is None else _ZONED_REGIONS
    table = [[[label_of.get(f"{side} {at} {each}", 0) for each in regions] for at in LEVELS] for side in SIDES]
    return np.array(table, np.uint8)[(leftward > 0).astype(int), level, region]
