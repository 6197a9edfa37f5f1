"""A scan: an image, and what is known of where it came from."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk

from AtlasReplayLib.imaging.geometry import Geometry
from AtlasReplayLib.imaging.nifti_placement import Placement
from AtlasReplayLib.imaging.validation import geometry_doubts, require_usable_scan
from AtlasReplayLib.names import COIL_KEY, DOUBTS_KEY

if TYPE_CHECKING:
    from AtlasReplayLib.imaging.dicom.stack import Stack


@dataclass(frozen=True, eq=False)
class Scan:
    """A T2 volume with its source. Paths and patient data stay out of the image, so they cannot leak with it."""

    image: sitk.Image
    files: tuple[Path, ...] = ()
    """The files that it was read from, which no output replaces."""
    dicom: "Stack | None" = None
    """The DICOM frames behind the slices, which DICOM exports refer to."""
    coil: str | None = None
    """The coil type that the DICOM tags name."""
    doubts: tuple[str, ...] = ()
    """What its header gives as reasons for review."""
    source: Path | None = None
    """The path that was opened, which may hold the rest of its study."""

    @property
    def geometry(self) -> Geometry:
        geometry = Geometry.of(self.image)
        if not (disputed := self.disputed_placement):
            return geometry
        return replace(geometry, twin=disputed.by_standard if geometry.matches(disputed.by_itk) else disputed.by_itk)

    @property
    def disputed_placement(self) -> Placement | None:
        """Its NIfTI header's, where programs differ on what that means."""
        return Placement.disputed_in(self.image)

    @cached_property
    def checksum(self) -> str:
        """Of the voxels. It tells one scan from another, and nothing about the patient."""
        return checksum_of(self.image)

    def tag(self, keyword: str) -> str:
        """Return a DICOM tag's text, with a date as 2024-02-29, or "" where there is none."""
        if not self.dicom:
            return ""
        from AtlasReplayLib.imaging.dicom.tags import iso_date, quiet_pydicom, text

        with quiet_pydicom():
            value = text(self.dicom.frames[0].header, keyword)
        return iso_date(value) if keyword.endswith("Date") else value

    def checked(self, name: str = "The scan") -> "Scan":
        """Refuse what cannot be segmented, and add the coil and doubts that the image alone gives."""
        require_usable_scan(self.image, name)
        noted = metadata_of(self.image, DOUBTS_KEY).splitlines()
        disputes = disputed.doubts() if (disputed := self.disputed_placement) else []
        doubts = tuple(dict.fromkeys([*self.doubts, *noted, *disputes, *geometry_doubts(self.image)]))
        return replace(self, coil=self.coil or metadata_of(self.image, COIL_KEY) or None, doubts=doubts)


def checksum_of(image: sitk.Image | np.ndarray) -> str:
    voxels = image if isinstance(image, np.ndarray) else sitk.GetArrayViewFromImage(image)
    return f"{zlib.crc32(voxels.data):08x}"


def metadata_of(image: sitk.Image, key: str) -> str:
    return image.GetMetaData(key) if image.HasMetaDataKey(key) else ""


def replace_metadata(image: sitk.Image, values: Mapping[str, str | None]) -> None:
    for key in image.GetMetaDataKeys():
        image.EraseMetaData(key)
    for key, value in values.items():
        if value:
            image.SetMetaData(key, value)
