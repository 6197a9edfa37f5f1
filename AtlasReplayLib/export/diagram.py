"""A schematic of the sectors at base, mid and apex, with lesions marked. It is drawn by the rule that places them."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from AtlasReplayLib.masks.sector_layout import LEVELS, sector_labels, sector_names

_WIDTHS = (0.46, 0.47, 0.39)  # half of each level's, of the panel's
_PERIPHERAL_DEPTHS = (0.16, 0.27, 0.33)
_FILLS = {"PZ": (205, 229, 246), "TZ": (250, 238, 190), "AS": (226, 226, 226), "CZ": (214, 236, 208)}
_LESION_FILL = (236, 128, 118)


def diagram_labels(has_zones: bool, panel_pixels: int) -> np.ndarray:
    """Return the sector at each pixel, as on an axial image: the patient's right on the left."""
    panels = []
    for level, (width, depth) in enumerate(zip(_WIDTHS, _PERIPHERAL_DEPTHS, strict=True)):
        y, x = np.mgrid[-0.47 : 0.39 : 1 / panel_pixels, 0:panel_pixels]
        leftward, down = ((x + 0.5) / panel_pixels - 0.5) / width, y / (0.78 * width)
        is_gland = np.abs(leftward / (0.93 + 0.12 * down.clip(-1, 0.55))) ** 2.3 + np.abs(down) ** 2.3 < 1
        peripheral = (leftward / (0.95 - depth)) ** 2 + (((down + 0.35) / (1.35 - 2 * depth)).clip(0)) ** 2 > 1
        labels = sector_labels(leftward, (down + 1) / 2, np.full(x.shape, level), peripheral if has_zones else None)
        panels.append(labels * is_gland)
    return np.hstack(panels)


def draw_diagram(has_zones: bool, lesion_sectors: Sequence[Sequence[str]], panel_pixels: int = 600) -> Image.Image:
    """Lesions are numbered from 1, in their order."""
    labels, names = diagram_labels(has_zones, panel_pixels), sector_names(has_zones)
    numbers = {name: [str(n) for n, own in enumerate(lesion_sectors, 1) if name in own] for name in names.values()}
    fills = [
        _LESION_FILL if numbers[name] else _FILLS.get(name.split()[2][:2], _FILLS["AS"]) for name in names.values()
    ]
    pixels = np.array([(255, 255, 255), *fills], np.uint8)[labels]
    line_pixels = max(2, panel_pixels // 200)
    pixels[ndimage.maximum_filter(labels, line_pixels) != ndimage.minimum_filter(labels, line_pixels)] = 90
    picture = Image.fromarray(pixels)
    draw, font, large = ImageDraw.Draw(picture), *(ImageFont.load_default(panel_pixels // part) for part in (21, 14))
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        depth = ndimage.distance_transform_edt(np.pad(labels[box] == label, 1))
        row, column = np.argwhere(depth == depth.max())[0] + [box[0].start - 1, box[1].start - 1]
        own = numbers[names[label]]
        text = ",".join(own) if own else names[label].split()[2]
        draw.text((column, row), text, "black" if own else (70, 70, 70), large if own else font, "mm")
    for place, level in enumerate(LEVELS):
        for share, text in ((0.5, level.capitalize()), (0.08, "R"), (0.92, "L")):
            draw.text(((place + share) * panel_pixels, 0.01 * panel_pixels), text, "black", large, "mt")
    return picture
