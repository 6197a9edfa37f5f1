"""Reading a label map, a Slicer segmentation, a DICOM SEG or an RT Structure Set as a Segmentation."""

import gzip
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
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
from AtlasReplayLib.masks.label_values import whole_labels
from AtlasReplayLib.masks.meanings import Part, part_named, parts_of, typed_meanings
from AtlasReplayLib.masks.seal import ADDED_SEGMENT_MARK, Seal, seal_of
from AtlasReplayLib.masks.segments import Segment, Segmentation, author_of, resampled
from AtlasReplayLib.masks.terminology import GLAND, LABEL_OF, PERIPHERAL, TRANSITION, ZONES, Structure

_MOST_OVERLAP_OF_GLAND_PARTS = 0.2
_LEAST_SHARE_WITHIN_ZONES = 0.9
_HEADER_BYTES = 4096

Labelled = tuple[list[str], Segmentation]
"""Each segment's number in the file, and the segments as the file names them. A label map's have no names."""


def read_segmentation(path: str | Path, scan: Scan | None = None, *, labels: str | None = None) -> Segmentation:
    """Read a mask that exists already. Raises AtlasReplayError if it holds no gland or its labels are unclear.

    Args:
        path: A label map, a .seg.nrrd, a DICOM SEG or an RTSTRUCT.
        scan: The scan onto whose grid it is resampled. By default it stays on its own, which for an RTSTRUCT has
            pixels of 0.5 mm in the planes of its contours.
        labels: What its numbers or names mean, as in "1=peripheral,2=transition".
    """
    return read_mask(Path(path), scan, typed_meanings(labels or ""))


def read_mask(path: Path, scan: Scan | None, meanings: Mapping[str, str]) -> Segmentation:
    with explained_reading(path):
        if ending_of(path) is None:
            from AtlasReplayLib.masks.dicom_masks import read_dicom_mask

            numbers, found = read_dicom_mask(path, scan)
        else:
            named = _slicer_segments(path) if ending_of(path) == ".nrrd" else None
            numbers, found = named or _label_map(read_image(path), path.name, meanings)
    return _understood(numbers, found, meanings, scan.geometry if scan else found.geometry)


def is_added_segment(path: Path) -> bool:
    """Tell whether an export wrote the file beside a label map, for a segment other than the gland.

    It reads only the header, since a cohort's every file is asked.
    """
    with (
        suppress(OSError, EOFError, zlib.error),
        (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file,
    ):
        return ADDED_SEGMENT_MARK in file.read(_HEADER_BYTES)
    return False


def segmentation_of(mask: sitk.Image) -> Segmentation:
    """Take a result's mask by its seal, and of any other image all that is not 0 for the gland."""
    if seal_of(mask):
        return _understood(*_label_map(mask, "The mask", {}), {}, Geometry.of(mask))
    inside = sitk.GetArrayViewFromImage(mask) != 0
    return Segmentation(Geometry.of(mask), (Segment.cropped(GLAND, inside, (0, 0, 0), "manual"),))


def _understood(numbers: list[str], found: Segmentation, meanings: Mapping[str, str], grid: Geometry) -> Segmentation:
    """Return the gland or its two zones, however the file divides them, and the other named segments."""
    present = [(number, each) for number, each in zip(numbers, found.segments, strict=True) if each.inside.any()]
    if not present:
        raise AtlasReplayError("The mask is empty. Label the gland, or leave the case out.")
    is_ours = bool(found.model) and all(each.structure.name for _, each in present)
    if not is_ours:
        meanings = {**_drawn_over_zones([each for _, each in present], found), **meanings}
    parts = parts_of([(number, each.structure.name) for number, each in present], meanings, is_ours)
    of_part = {part: [each for (_, each), own in zip(present, parts, strict=True) if own is part] for part in Part}
    _require_one_gland(of_part, found)
    of_part[Part.OUTSIDE] = [_within(each, found.geometry, grid) for each in of_part[Part.OUTSIDE]]
    of_part = {part: [resampled(each, found.geometry, grid) for each in of_part[part]] for part in Part}
    found = replace(found, geometry=grid)
    anatomy = [*of_part[Part.GLAND], *of_part[Part.TRANSITION], *of_part[Part.PERIPHERAL]]
    rest = TRANSITION if of_part[Part.PERIPHERAL] else GLAND
    merged = [replace(each, structure=PERIPHERAL if each in of_part[Part.PERIPHERAL] else rest) for each in anatomy]
    labels, start = found.labels_in_box(merged)
    author = replace(found, segments=tuple(merged)).gland.author
    structures = ZONES if rest is TRANSITION else (GLAND,)
    segments = [Segment.cropped(each, labels == LABEL_OF[each], start.tolist(), author) for each in structures]
    for other in of_part[Part.OUTSIDE]:
        if other.structure.name and other.inside.any():
            name = free_name(other.structure.name, [each.structure.name for each in segments])
            segments.append(replace(other, structure=replace(other.structure, name=name)))
    return replace(found, segments=tuple(segments))


def _drawn_over_zones(segments: list[Segment], found: Segmentation) -> dict[str, str]:
    """Return "background" for each name, such as a lesion's, whose segment takes nothing away from the zones."""
    zones = [each for each in segments if part_named(each.structure.name) in (Part.PERIPHERAL, Part.TRANSITION)]
    unknown = [each for each in segments if zones and each.structure.name and part_named(each.structure.name) is None]

    def size(parts: list[Segment]) -> int:
        return int(np.count_nonzero(found.labels_in_box(parts)[0]))

    return {
        each.structure.name.casefold(): Part.OUTSIDE.value
        for each in unknown
        if size([*zones, each]) - size(zones) <= (1 - _LEAST_SHARE_WITHIN_ZONES) * size([each])
    }


def _require_one_gland(of_part: Mapping[Part, list[Segment]], found: Segmentation) -> None:
    glands, zone_count = of_part[Part.GLAND], bool(of_part[Part.PERIPHERAL]) + bool(of_part[Part.TRANSITION])
    if not glands and zone_count == 0:
        names = ", ".join(each.structure.name for each in of_part[Part.OUTSIDE] if each.structure.name)
        raise AtlasReplayError(
            f"The mask holds no prostate{f', only {names}' * bool(names)}. Label the gland, or say which it is with ",
            Option("labels"),
            ".",
        )
    if not glands and zone_count == 1:
        raise AtlasReplayError(
            "The mask holds one zone only. Add the other or, if it is the gland, say so with ", Option("labels"), "."
        )
    if len(glands) > 1:
        union = np.count_nonzero(found.labels_in_box(glands)[0])
        sizes = [np.count_nonzero(each.inside) for each in glands]
        if min(sizes) < union < sum(sizes) - _MOST_OVERLAP_OF_GLAND_PARTS * min(sizes):
            raise AtlasReplayError(
                f"The mask outlines the gland more than once: {', '.join(each.structure.name for each in glands)}. "
                "Keep one, or choose it as in ",
                Option("labels", f"{glands[0].structure.name}=gland"),
                ".",
            )


def _within(segment: Segment, source: Geometry, target: Geometry) -> Segment:
    """Cut off what the target does not cover. A bladder or a body's outline may rightly reach beyond a scan."""
    if source.matches(target):
        return segment
    box = Geometry.of(source.image(segment.inside, segment.start))
    covered = box.sample(target.image(np.ones(target.size[::-1], np.uint8))) > 0
    return Segment.cropped(segment.structure, segment.inside & covered, segment.start, segment.author)


def _label_map(image: sitk.Image, name: str, meanings: Mapping[str, str]) -> Labelled:
    seal = seal_of(image)
    if seal and seal.content == "other" and not meanings:
        raise AtlasReplayError(
            f"{name} holds an added segment, such as a lesion, and not the gland. Give the mask that was written "
            "beside it or, if it is the gland, say so with ",
            Option("labels", "1=gland"),
            ".",
        )
    voxels, values = whole_labels(sitk.GetArrayViewFromImage(image), name)
    content = {"zones": ZONES, "gland": (GLAND,)}.get(seal.content if seal else "", ())
    known = {LABEL_OF[each]: each for each in content}
    author = seal.author if seal else "manual"
    segments = [Segment.cropped(known.get(v, Structure("")), voxels == v, (0, 0, 0), author) for v in values]
    return list(map(str, values)), _under_seal(seal, image, segments)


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
