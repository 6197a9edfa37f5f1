"""Reading a NIfTI file in one pass, without a copy on the disk.

ITK fills a truncated file with zeros, rejects a tiny shear and hides a large one, and nibabel is slow to import.
"""

import gzip
import io
import math
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.geometry import LPS_TO_RAS, Geometry
from AtlasReplayLib.imaging.scan import replace_metadata
from AtlasReplayLib.imaging.validation import chosen_channel, require_room, require_within_size_limit
from AtlasReplayLib.names import NOTES_KEY

_FIELDS = {  # type and offset
    "sizeof_hdr": ("<i4", 0), "dim": ("(8,)<i2", 40), "datatype": ("<i2", 70), "pixdim": ("(8,)<f4", 76),
    "vox_offset": ("<f4", 108), "scaling": ("(2,)<f4", 112), "xyzt_units": ("u1", 123), "descrip": ("S80", 148),
    "qform_code": ("<i2", 252), "sform_code": ("<i2", 254), "quatern": ("(3,)<f4", 256), "qoffset": ("(3,)<f4", 268),
    "srow": ("(3,4)<f4", 280), "magic": ("S4", 344),
}  # fmt: skip
_HEADER = np.dtype(_FIELDS)  # type: ignore[call-overload]
_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 32: "c8", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8",
          1280: "u8", 1792: "c16"}  # fmt: skip
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}
_MAX_EXTENSION_BYTES = 1 << 28
_CHUNK_BYTES = 1 << 20


def read_nifti(path: Path, channel: int | None) -> sitk.Image:
    with gzip.open(path) if path.name.lower().endswith(".gz") else path.open("rb") as file:
        header = _header(file.read(_HEADER.itemsize))
        dims = header["dim"][1 : header["dim"][0] + 1].tolist()
        require_within_size_limit(dims, str(path))
        size, volume_count = [*dims, 1, 1][:3], math.prod(dims[3:])
        if header["datatype"] not in _TYPES:
            raise AtlasReplayError(f"{path} holds colours or an unusual voxel type. Give the original T2 volume.")
        dtype = np.dtype(header.dtype["sizeof_hdr"].byteorder + _TYPES[header["datatype"]])
        volume_bytes = math.prod(size) * dtype.itemsize
        require_room(path, volume_bytes * volume_count)
        first_byte = max(int(header["vox_offset"]), _HEADER.itemsize)
        file.seek(first_byte + volume_bytes * chosen_channel(volume_count, channel, str(path)))
        voxels = _read_exactly(file, volume_bytes).view(dtype).reshape(size[::-1])
        file.seek(first_byte + volume_bytes * volume_count - 1)
        if not file.read(2):  # gzip compares its checksum only on reaching the end
            raise EOFError
    image = Geometry.from_ras(size, _ijk_to_ras(header), str(path)).image(_scaled(voxels, *header["scaling"]))
    codes: dict[str, str | None] = {key: str(header[key]) for key in ("qform_code", "sform_code")}
    replace_metadata(image, codes | {NOTES_KEY: header["descrip"].partition(b"\0")[0].decode("ascii", "replace")})
    return image


def _header(content: bytes) -> np.void:
    for layout in (_HEADER, _HEADER.newbyteorder()):
        header = np.frombuffer(content, layout, 1)[0]
        is_sound = 1 <= header["dim"][0] <= 7 and 0 <= header["vox_offset"] < _MAX_EXTENSION_BYTES
        if (header["sizeof_hdr"], header["magic"]) == (layout.itemsize, b"n+1") and is_sound:
            return header
    raise ValueError("no NIfTI-1 header")


def _read_exactly(file: io.BufferedIOBase, byte_count: int) -> np.ndarray:
    content = np.empty(byte_count, np.uint8)
    for start in range(0, byte_count, _CHUNK_BYTES):  # gzip would hold all of one read twice
        if file.readinto(chunk := content[start : start + _CHUNK_BYTES].data) < len(chunk):
            raise EOFError
    return content


def _scaled(voxels: np.ndarray, slope: np.floating, intercept: np.floating) -> np.ndarray:
    if not slope or not np.isfinite([slope, intercept]).all() or (slope, intercept) == (1, 0):
        return voxels.astype(voxels.dtype.newbyteorder("="), copy=False)
    return voxels.astype(np.float32) * np.float32(slope) + np.float32(intercept)


def _ijk_to_ras(header: np.void) -> np.ndarray:
    spacing = np.where(header["pixdim"][1:4], np.abs(header["pixdim"][1:4]), 1).astype(float)
    if header["sform_code"] > 0:
        affine = header["srow"].astype(float)
    elif header["qform_code"] > 0:
        b, c, d = vector = header["quatern"].astype(float)
        a = math.sqrt(rest) if (rest := 1 - vector @ vector) > 1e-7 else 0.0
        cross = np.array([[0, -d, c], [d, 0, -b], [-c, b, 0]])
        rotation = np.eye(3) + 2 * a * cross + 2 * cross @ cross
        handedness = (1, 1, -1 if header["pixdim"][0] < 0 else 1)
        affine = np.column_stack([rotation * spacing * handedness, header["qoffset"]])
    else:
        affine = np.column_stack([np.diag(LPS_TO_RAS * spacing), np.zeros(3)])  # as ITK and Slicer guess
    return affine * _MM_PER_UNIT.get(header["xyzt_units"] & 7, 1.0)
