"""Pictures of the contours, in three planes or on every slice."""

import io
import math

import numpy as np
import SimpleITK as sitk
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from AtlasReplayLib.imaging.geometry import Geometry
from AtlasReplayLib.imaging.scan import Scan
from AtlasReplayLib.masks.segments import Segmentation

_SMALLEST_VIEW_MM = 100.0
_VIEW_PER_GLAND_EXTENT = 1.4
_WINDOW_PERCENTILES = (0.5, 98.5)
_SLICES_PER_ROW = 5
_DOUBT_COLOUR = "orange"
# For each view: the picture's rightward and downward directions in upright axes, and its left and top sides.
_VIEWS = {
    "Axial": ((1, 0, 0), (0, 1, 0), "RA"),
    "Coronal": ((1, 0, 0), (0, 0, -1), "RS"),
    "Sagittal": ((0, 1, 0), (0, 0, -1), "AS"),
}

_Outlines = list[tuple[sitk.Image, tuple[int, ...]]]


def encode_png(segmentation: Segmentation, scan: Scan) -> bytes:
    return _png(draw_picture(scan.image, segmentation), segmentation)


def encode_slices_png(segmentation: Segmentation, scan: Scan) -> bytes:
    return _png(draw_slices(scan.image, segmentation), segmentation)


def encode_jpeg(segmentation: Segmentation, scan: Scan, panel_pixels: int = 400) -> bytes:
    return _jpeg(draw_picture(scan.image, segmentation, panel_pixels), segmentation)


def encode_slices_jpeg(segmentation: Segmentation, scan: Scan, panel_pixels: int = 256) -> bytes:
    return _jpeg(draw_slices(scan.image, segmentation, panel_pixels), segmentation)


def draw_picture(scan: sitk.Image, segmentation: Segmentation, panel_pixels: int = 400) -> Image.Image:
    """Return axial, coronal and sagittal views through the gland's middle, with a mark beside each doubtful slice."""
    gland, outlines = Geometry.of(segmentation.upright(segmentation.gland)), _outlines_of(segmentation)
    picture = Image.new("RGB", (len(_VIEWS) * panel_pixels, panel_pixels))
    for column, (title, (rightward, downward, sides)) in enumerate(_VIEWS.items()):
        plane = _plane_through(gland, _middle_mm(gland), np.array(rightward), np.array(downward), panel_pixels)
        values = _sample(scan, plane, outside=np.nan)
        panel = _panel(values, _window(values), outlines, plane)
        _annotate(panel, title, sides)
        for index in segmentation.doubtful_slices if title != "Axial" else ():
            row = plane.TransformPhysicalPointToContinuousIndex(_on_slice_mm(segmentation, gland, index))[1]
            ImageDraw.Draw(panel).regular_polygon((panel_pixels - 7, row, 5), 3, 90, _DOUBT_COLOUR)
        picture.paste(panel, (column * panel_pixels, 0))
    return _with_verdict(picture, segmentation)


def draw_axial(scan: sitk.Image, segmentation: Segmentation, index: int, title: str, panel_pixels: int) -> Image.Image:
    gland, (rightward, downward, sides) = Geometry.of(segmentation.upright(segmentation.gland)), _VIEWS["Axial"]
    middle_mm = _on_slice_mm(segmentation, gland, index)
    plane = _plane_through(gland, middle_mm, np.array(rightward), np.array(downward), panel_pixels)
    values = _sample(scan, plane, outside=np.nan)
    panel = _panel(values, _window(values), _outlines_of(segmentation), plane)
    _annotate(panel, title, sides)
    return panel


def draw_slices(scan: sitk.Image, segmentation: Segmentation, panel_pixels: int = 256) -> Image.Image:
    """Return every axial slice of the gland and one beyond each end, from apex to base, the doubtful ones framed."""
    whole, grid = segmentation.gland, segmentation.geometry
    gland, outlines, axis = Geometry.of(segmentation.upright(whole)), _outlines_of(segmentation), grid.slice_axis
    indices = range(max(0, whole.start[axis] - 1), min(grid.size[axis], whole.stop[axis] + 1))
    indices = indices if grid.axes[2, axis] > 0 else indices[::-1]
    rightward, downward = map(np.array, _VIEWS["Axial"][:2])
    middles_mm = (_on_slice_mm(segmentation, gland, index) for index in indices)
    planes = [_plane_through(gland, middle_mm, rightward, downward, panel_pixels) for middle_mm in middles_mm]
    values = np.stack([_sample(scan, plane, outside=np.nan) for plane in planes])
    window, rows = _window(values[:, ::4, ::4]), math.ceil(len(planes) / _SLICES_PER_ROW)
    picture = Image.new("RGB", (_SLICES_PER_ROW * panel_pixels, rows * panel_pixels))
    for place, (index, plane) in enumerate(zip(indices, planes, strict=True)):
        panel, is_doubtful = _panel(values[place], window, outlines, plane), index in segmentation.doubtful_slices
        _annotate(panel, f"Slice {index}{': check' * is_doubtful}", "RA")
        if is_doubtful:
            ImageDraw.Draw(panel).rectangle((0, 0, panel_pixels - 1, panel_pixels - 1), outline=_DOUBT_COLOUR, width=3)
        picture.paste(panel, (place % _SLICES_PER_ROW * panel_pixels, place // _SLICES_PER_ROW * panel_pixels))
    return _with_verdict(picture, segmentation)


def _png(picture: Image.Image, segmentation: Segmentation) -> bytes:
    encoded, notes = io.BytesIO(), PngImagePlugin.PngInfo()
    notes.add_text("Software", f"AtlasReplay model {segmentation.model[:12]}")
    picture.save(encoded, "PNG", compress_level=1, pnginfo=notes)
    return encoded.getvalue()


def _jpeg(picture: Image.Image, segmentation: Segmentation) -> bytes:
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=85, subsampling=0, comment=f"AtlasReplay model {segmentation.model[:12]}")
    return encoded.getvalue()


def _with_verdict(picture: Image.Image, segmentation: Segmentation) -> Image.Image:
    if segmentation.needs_review:
        place = (8, picture.height - 16)
        ImageDraw.Draw(picture).text(place, "NEEDS REVIEW", _DOUBT_COLOUR, stroke_width=1, stroke_fill="black")
    return picture


def _outlines_of(segmentation: Segmentation) -> _Outlines:
    return [(segmentation.upright(segment), segment.structure.rgb) for segment in segmentation.segments]


def _panel(values: np.ndarray, window: np.ndarray, outlines: _Outlines, plane: sitk.Image) -> Image.Image:
    grey = np.nan_to_num(np.interp(values, window, (0, 255))).astype(np.uint8)
    pixels = np.dstack([grey] * 3)
    for segment, rgb in outlines:
        pixels[_outline(segment, plane)] = rgb
    return Image.fromarray(pixels)


def _middle_mm(gland: Geometry) -> np.ndarray:
    return gland.to_patient(np.array(gland.size) // 2)


def _on_slice_mm(segmentation: Segmentation, gland: Geometry, index: int) -> np.ndarray:
    """Return the point of a slice that lies above or below the gland's middle."""
    grid = segmentation.geometry
    indices = grid.to_indices(_middle_mm(gland))
    indices[grid.slice_axis] = index
    return grid.to_patient(indices)


def _plane_through(
    gland: Geometry, middle_mm: np.ndarray, rightward: np.ndarray, downward: np.ndarray, pixels: int
) -> sitk.Image:
    """Return an empty one-slice image that follows the scan's own axes, so that its slices stay sharp."""
    size = np.array(gland.size)
    pixel_mm = float(max(_SMALLEST_VIEW_MM, _VIEW_PER_GLAND_EXTENT * (size * gland.spacing_mm).max())) / pixels
    axes = gland.axes @ np.column_stack([rightward, downward, np.cross(rightward, downward)])
    origin_mm = middle_mm - (axes[:, 0] + axes[:, 1]) * pixel_mm * pixels / 2
    plane = Geometry((pixels, pixels, 1), tuple(origin_mm), (pixel_mm,) * 3, tuple(axes.ravel()))
    return plane.image(np.zeros((1, pixels, pixels), np.uint8))


def _sample(image: sitk.Image, plane: sitk.Image, outside: float) -> np.ndarray:
    sampled = sitk.Resample(image, plane, sitk.Transform(), sitk.sitkLinear, outside, sitk.sitkFloat32)
    return sitk.GetArrayFromImage(sampled)[0]


def _window(values: np.ndarray) -> np.ndarray:
    known = values[np.isfinite(values)]
    return np.percentile(known, _WINDOW_PERCENTILES) if known.size else np.array([0, 1])


def _outline(segment: sitk.Image, plane: sitk.Image) -> np.ndarray:
    inside = _sample(segment, plane, outside=0) >= 0.5
    width = max(2, len(inside) // 160)
    neighbours = [np.roll(inside, step, axis) for axis in (0, 1) for step in range(-width, width + 1)]
    return inside & ~np.all(neighbours, axis=0)


def _annotate(panel: Image.Image, title: str, sides: str) -> None:
    draw, font = ImageDraw.Draw(panel), ImageFont.load_default(max(10, panel.width // 26))
    middle = panel.width // 2
    draw.line([(0, 0), (0, panel.height)], fill="black", width=3)
    for position, text in (((6, 4), title), ((6, middle), sides[0]), ((middle, 4), sides[1])):
        draw.rectangle(draw.textbbox(position, f" {text} ", font), fill="black")
        draw.text(position, f" {text} ", "white", font)
