"""Where a NIfTI header puts its voxels.

The header says so up to three times: in the sform, the qform and pixdim. The standard and nibabel take the sform. ITK
and Slicer take the voxel size from pixdim, and prefer the qform to an sform that is not the scanner's.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.geometry import LPS_TO_RAS, Geometry

# Each header field's keys in an image's metadata. They are ITK's, so an image that SimpleITK read has them too.
_KEYS = {
    "pixdim": ("qfac", "pixdim[1]", "pixdim[2]", "pixdim[3]"),
    "quatern": ("quatern_b", "quatern_c", "quatern_d"),
    "qoffset": ("qoffset_x", "qoffset_y", "qoffset_z"),
    "srow": ("srow_x", "srow_y", "srow_z"),
    **{name: (name,) for name in ("qform_code", "sform_code", "xyzt_units")},
}
PLACING_FIELDS = tuple(_KEYS)
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}
_SCANNER_CODE = 1
_LARGEST_TURN_DEGREES = 45  # beyond which the two forms disagree on which way is front or up


@dataclass(frozen=True, eq=False)
class Placement:
    size: tuple[int, ...]
    fields: Mapping[str, np.ndarray]
    """The header's PLACING_FIELDS, each as a flat array."""
    name: str = "The scan"

    @classmethod
    def disputed_in(cls, image: sitk.Image) -> "Placement | None":
        """Return the placement in an image's metadata, if programs differ on it and the image has not been moved."""
        if image.GetDimension() == 3 and all(image.HasMetaDataKey(key) for keys in _KEYS.values() for key in keys):
            with suppress(ValueError, AtlasReplayError):
                words = {name: " ".join(map(image.GetMetaData, keys)).split() for name, keys in _KEYS.items()}
                placement = cls(image.GetSize(), {name: np.array(each, float) for name, each in words.items()})
                return placement if placement.is_disputed_for(Geometry.of(image)) else None
        return None

    def is_disputed_for(self, geometry: Geometry) -> bool:
        is_disputed = not self._has_orientation or not self.by_standard.matches(self.by_itk)
        return is_disputed and (geometry.matches(self.by_standard) or geometry.matches(self.by_itk))

    def metadata(self) -> dict[str, str]:
        return {
            key: " ".join(f"{value:.9g}" for value in part)
            for name, keys in _KEYS.items()
            for key, part in zip(keys, np.split(self.fields[name], len(keys)), strict=True)
        }

    @cached_property
    def by_standard(self) -> Geometry:
        return self._geometry(self._sform if self._code("sform") else self._qform)

    @cached_property
    def by_itk(self) -> Geometry:
        affine = self._qform
        if self._code("sform") == _SCANNER_CODE or (self._code("sform") and not self._code("qform")):
            steps, origin = np.hsplit(self._sform, [3])
            affine = np.column_stack([steps / np.linalg.norm(steps, axis=0) * self._spacing, origin])
        with suppress(AtlasReplayError):
            return self._geometry(affine)
        return self.by_standard  # a qform that places nothing disputes nothing

    def doubts(self) -> list[str]:
        """Forms that differ by a shift or a small turn, as after a registration, give the same mask and figures."""
        if not self._has_orientation:
            return ["The header gives no orientation, so front, back, left and right are a guess."]
        doubts, standard, itk = [], self.by_standard, self.by_itk
        if not np.allclose(standard.spacing_mm, itk.spacing_mm, rtol=0.01):
            first, second = (" x ".join(f"{mm:.3g}" for mm in each.spacing_mm) for each in (standard, itk))
            doubts.append(
                f"The NIfTI header gives two voxel sizes, {first} mm in its sform and {second} mm in pixdim, "
                "so the volume may be wrong."
            )
        if (standard.axes * itk.axes).sum(axis=0).min() < math.cos(math.radians(_LARGEST_TURN_DEGREES)):
            doubts.append("The NIfTI header's sform and qform disagree on front, back, left, right, up or down.")
        return doubts

    @property
    def _has_orientation(self) -> bool:
        return bool(self._code("qform") or self._code("sform"))

    def _code(self, form: str) -> int:
        return max(0, int(self.fields[f"{form}_code"][0]))

    @property
    def _spacing(self) -> np.ndarray:
        return np.array([abs(size) or 1.0 for size in self.fields["pixdim"][1:4].tolist()])

    @property
    def _sform(self) -> np.ndarray:
        return self.fields["srow"].reshape(3, 4)

    @property
    def _qform(self) -> np.ndarray:
        if not self._code("qform"):
            return np.column_stack([np.diag(LPS_TO_RAS * self._spacing), np.zeros(3)])  # as ITK and Slicer guess
        b, c, d = vector = self.fields["quatern"]
        a = math.sqrt(rest) if (rest := 1 - vector @ vector) > 1e-7 else 0.0
        cross = np.array([[0, -d, c], [d, 0, -b], [-c, b, 0]])
        rotation = np.eye(3) + 2 * a * cross + 2 * cross @ cross
        handedness = (1, 1, -1 if self.fields["pixdim"][0] < 0 else 1)
        return np.column_stack([rotation * self._spacing * handedness, self.fields["qoffset"]])

    def _geometry(self, affine: np.ndarray) -> Geometry:
        mm_per_unit = _MM_PER_UNIT.get(int(self.fields["xyzt_units"][0]) & 7, 1.0)
        return Geometry.from_ras(self.size, affine * mm_per_unit, self.name)
