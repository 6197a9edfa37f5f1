"""Reading a label map, a Slicer segmentation or a DICOM SEG as a Segmentation."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from AtlasReplayLib.errors import AtlasReplayError, Option
from AtlasReplayLib.files import explained_reading, free_name
from AtlasReplayLib.imaging.formats import ending_of
from AtlasReplayLib.imaging.geometry import Geometry
from AtlasReplayLib.imaging.image_files import read_image_file
from AtlasReplayLib.imaging.reading import read_image
from AtlasReplayLib.imaging.scan import Scan
from AtlasReplayLib.masks.meanings import Part, parts_of, typed_meanings
from AtlasReplayLib.masks.seal import Seal, seal_of
from AtlasReplayLib.masks.segments import Segment, Segmentation, author_of
from AtlasReplayLib.masks.terminology import GLAND, LABEL_OF, PERIPHERAL, TRANSITION, ZONES, Structure

_MOST_LABELS = 64

Labelled = tuple[list[str], Segmentation]
"""Each segment's number in the file, and the segments as the file names them. A label map's have no names."""


def read_segmentation(path: str | Path, scan: Scan | None = None, *, labels: str | None = None) -> Segmentation:
    """Read a mask that exists already. Raises AtlasReplayError if it holds no gland or its labels are unclear.

    Args:
        path: A label map, a .seg.nrrd or a DICOM SEG.
        scan: The scan onto whose grid it is resampled. By default it stays on its own.
        labels: What its numbers or names mean, as in "1=peripheral,2=transition".
    """
    return read_mask(Path(path), scan.geometry if scan else None, typed_meanings(labels or ""))


def read_mask(path: Path, geometry: Geometry | None, meanings: Mapping[str, str]) -> Segmentation:
    with explained_reading(path):
        if ending_of(path) is None:
            from AtlasReplayLib.masks.dicom_masks import read_dicom_mask

            numbers, found = read_dicom_mask(path)
        else:
            named = _slicer_segments(path) if ending_of(path) == ".nrrd" else None
            numbers, found = named or _label_map(read_image(path), path.name)
    return _understood(numbers, found.on_grid(geometry) if geometry else found, meanings)


def segmentation_of(mask: sitk.Image) -> Segmentation:
    """Take a result's mask by its seal, and of any other image all that is not 0 for the gland."""
    if seal_of(mask):
        return _understood(*_label_map(mask, "The mask"), {})
    inside = sitk.GetArrayViewFromImage(mask) != 0
    return Segmentation(Geometry.of(mask), (Segment.cropped(GLAND, inside, (0, 0, 0), "manual"),))


def _understood(numbers: list[str], found: Segmentation, meanings: Mapping[str, str]) -> Segmentation:
    """Return the gland or its two zones, however the file divides them, and the other named segments."""
    present = [(number, each) for number, each in zip(numbers, found.segments, strict=True) if each.inside.any()]
    if not present:
        raise AtlasReplayError("The mask is empty. Label the gland, or leave the case out.")
    is_ours = bool(found.model) and all(each.structure.name for _, each in present)
    parts = parts_of([(number, each.structure.name) for number, each in present], meanings, is_ours)
    of_part = {part: [each for (_, each), own in zip(present, parts, strict=True) if own is part] for part in Part}
    if not (anatomy := [*of_part[Part.GLAND], *of_part[Part.TRANSITION], *of_part[Part.PERIPHERAL]]):
        raise AtlasReplayError("The mask holds no prostate. Label the gland, or leave the case out.")
    if not of_part[Part.GLAND] and not (of_part[Part.PERIPHERAL] and of_part[Part.TRANSITION]):
        raise AtlasReplayError(
            "The mask holds one zone only. Add the other or, if it is the gland, say so with ", Option("labels"), "."
        )
    rest = TRANSITION if of_part[Part.PERIPHERAL] else GLAND
    merged = [replace(each, structure=PERIPHERAL if each in of_part[Part.PERIPHERAL] else rest) for each in anatomy]
    labels, start = found.labels_in_box(merged)
    author = replace(found, segments=tuple(merged)).gland.author
    structures = ZONES if rest is TRANSITION else (GLAND,)
    segments = [Segment.cropped(each, labels == LABEL_OF[each], start.tolist(), author) for each in structures]
    for other in of_part[Part.OUTSIDE]:
        if other.structure.name:
            name = free_name(other.structure.name, [each.structure.name for each in segments])
            segments.append(replace(other, structure=replace(other.structure, name=name)))
    return replace(found, segments=tuple(segments))


def _label_map(image: sitk.Image, name: str) -> Labelled:
    voxels, seal = sitk.GetArrayViewFromImage(image), seal_of(image)
    values = np.unique(voxels[voxels != 0]).tolist()
    if image.GetDimension() != 3 or len(values) > _MOST_LABELS or not np.isfinite(values).all():
        raise AtlasReplayError(f"{name} is not a 3D label map. Check that scan and mask are not swapped.")
    content = {"zones": ZONES, "gland": (GLAND,)}.get(seal.content if seal else "", ())
    known = {LABEL_OF[each]: each for each in content}
    author = seal.author if seal else "manual"
    segments = [Segment.cropped(known.get(v, Structure("")), voxels == v, (0, 0, 0), author) for v in values]
    return [f"{value:g}" for value in values], _under_seal(seal, image, segments)


def _slicer_segments(path: Path) -> Labelled | None:
    with path.open("rb") as file:
        lines = [line.decode(errors="replace").strip() for line in takewhile(bytes.strip, file)]
    header = dict(line.split(":=", 1) for line in lines if ":=" in line)
    if "Segment0_Name" not in header:
        return None
    layers = {0: read_image_file(path, 0)}
    seal, numbers, segments = seal_of(layers[0]), [], []
    for index in takewhile(lambda index: f"Segment{index}_Name" in header, count()):
        fields = {key.partition("_")[2]: value for key, value in header.items() if key.startswith(f"Segment{index}_")}
        # Slicer before 4.11 gave each segment a layer of its own, and wrote neither field.
        layer, number = int(fields.get("Layer", index)), fields.get("LabelValue", "1")
        if layer not in layers:
            layers[layer] = read_image_file(path, layer)
        tags = dict(re.findall(r"([^:|]+):([^|]*)", fields.get("Tags", "")))
        rgb = tuple(round(255 * float(channel)) for channel in fields.get("Color", "0.5 0.5 0.5").split())
        structure = Structure(fields["Name"], rgb, tags.get("TerminologyEntry", ""))
        author = author_of(tags.get("DICOM.SegmentAlgorithmType"))
        # Slicer keeps the tag through any edit, and drops the seal.
        author = "corrected" if author == "automatic" and not (seal and seal.is_intact) else author
        inside = sitk.GetArrayViewFromImage(layers[layer]) == int(number)
        numbers.append(number)
        segments.append(Segment.cropped(structure, inside, (0, 0, 0), author))
    return numbers, _under_seal(seal, layers[0], segments)


def _under_seal(seal: Seal | None, image: sitk.Image, segments: list[Segment]) -> Segmentation:
    return Segmentation(
        Geometry.of(image), tuple(segments), seal.model if seal else "", bool(seal and seal.needs_review)
    )
