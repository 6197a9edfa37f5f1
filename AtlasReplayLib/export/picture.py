"""A picture of the contours in three planes, for quick review."""

import io

import numpy as np
import SimpleITK as sitk
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from AtlasReplayLib.imaging.geometry import Geometry
from AtlasReplayLib.imaging.scan import Scan
from AtlasReplayLib.masks.segments import Segmentation

_SMALLEST_VIEW_MM = 100.0
_VIEW_PER_GLAND_EXTENT = 1.4
_WINDOW_PERCENTILES = (0.5, 98.5)
# For each view: the picture's rightward and downward directions in upright axes, and its left and top sides.
_VIEWS = {
    "Axial": ((1, 0, 0), (0, 1, 0), "RA"),
    "Coronal": ((1, 0, 0), (0, 0, -1), "RS"),
    "Sagittal": ((0, 1, 0), (0, 0, -1), "AS"),
}


def encode_png(segmentation: Segmentation, scan: Scan) -> bytes:
    encoded, notes = io.BytesIO(), PngImagePlugin.PngInfo()
    notes.add_text("Software", f"AtlasReplay model {segmentation.model[:12]}")
    draw_picture(scan.image, segmentation).save(encoded, "PNG", compress_level=1, pnginfo=notes)
    return encoded.getvalue()


def encode_jpeg(segmentation: Segmentation, scan: Scan, panel_pixels: int = 400) -> bytes:
    encoded, notes = io.BytesIO(), f"AtlasReplay model {segmentation.model[:12]}"
    draw_picture(scan.image, segmentation, panel_pixels).save(encoded, "JPEG", quality=85, subsampling=0, comment=notes)
    return encoded.getvalue()


def draw_picture(scan: sitk.Image, segmentation: Segmentation, panel_pixels: int = 400) -> Image.Image:
    """Return axial, coronal and sagittal views through the gland's middle."""
    gland = Geometry.of(segmentation.upright(segmentation.gland))
    picture = Image.new("RGB", (len(_VIEWS) * panel_pixels, panel_pixels))
    for column, (title, (rightward, downward, sides)) in enumerate(_VIEWS.items()):
        plane = _plane_through(gland, np.array(rightward), np.array(downward), panel_pixels)
        pixels = _grey_pixels(scan, plane)
        for segment in segmentation.segments:
            pixels[_outline(segmentation.upright(segment), plane)] = segment.structure.rgb
        panel = Image.fromarray(pixels)
        _annotate(panel, title, sides)
        picture.paste(panel, (column * panel_pixels, 0))
    if segmentation.needs_review:
        ImageDraw.Draw(picture).text(
            (8, panel_pixels - 16), "NEEDS REVIEW", "orange", stroke_width=1, stroke_fill="black"
        )
    return picture


def _plane_through(gland: Geometry, rightward: np.ndarray, downward: np.ndarray, pixels: int) -> sitk.Image:
    """Return an empty one-slice image that follows the scan's own axes, so that its slices stay sharp."""
    size = np.array(gland.size)
    pixel_mm = float(max(_SMALLEST_VIEW_MM, _VIEW_PER_GLAND_EXTENT * (size * gland.spacing_mm).max())) / pixels
    axes = gland.axes @ np.column_stack([rightward, downward, np.cross(rightward, downward)])
    origin_mm = gland.to_patient(size // 2) - (axes[:, 0] + axes[:, 1]) * pixel_mm * pixels / 2
    plane = Geometry((pixels, pixels, 1), tuple(origin_mm), (pixel_mm,) * 3, tuple(axes.ravel()))
    return plane.image(np.zeros((1, pixels, pixels), np.uint8))


def _sample(image: sitk.Image, plane: sitk.Image, outside: float) -> np.ndarray:
    sampled = sitk.Resample(image, plane, sitk.Transform(), sitk.sitkLinear, outside, sitk.sitkFloat32)
    return sitk.GetArrayFromImage(sampled)[0]


def _grey_pixels(scan: sitk.Image, plane: sitk.Image) -> np.ndarray:
    values = _sample(scan, plane, outside=np.nan)
    known = np.isfinite(values)
    grey = np.zeros(values.shape, np.uint8)
    if known.any():
        grey[known] = np.interp(values[known], np.percentile(values[known], _WINDOW_PERCENTILES), (0, 255))
    return np.dstack([grey] * 3)


def _outline(segment: sitk.Image, plane: sitk.Image) -> np.ndarray:
    inside = _sample(segment, plane, outside=0) >= 0.5
    neighbours = [np.roll(inside, step, axis) for axis in (0, 1) for step in (-2, -1, 1, 2)]
    return inside & ~np.all(neighbours, axis=0)


def _annotate(panel: Image.Image, title: str, sides: str) -> None:
    draw, font = ImageDraw.Draw(panel), ImageFont.load_default()
    middle = panel.width // 2
    draw.line([(0, 0), (0, panel.height)], fill="black", width=3)
    for position, text in (((6, 4), title), ((6, middle), sides[0]), ((middle, 4), sides[1])):
        draw.rectangle(draw.textbbox(position, f" {text} ", font), fill="black")
        draw.text(position, f" {text} ", "white", font)
