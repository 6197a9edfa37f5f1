"""Reading a NIfTI-1, NIfTI-2 or Analyze file in one pass, without a copy on the disk.

ITK fills a truncated file with zeros, rejects a tiny shear and hides a large one, and nibabel is slow to import.
"""

import gzip
import io
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.formats import PAIR_ENDINGS, ending_of, files_of_image
from AtlasReplayLib.imaging.nifti_placement import PLACING_FIELDS, Placement
from AtlasReplayLib.imaging.scan import replace_metadata
from AtlasReplayLib.imaging.slabs import slices_per_slab, stacked
from AtlasReplayLib.imaging.validation import chosen_channel, require_room, require_within_size_limit
from AtlasReplayLib.names import NOTES_KEY

_FIELDS = {  # type and offset
    "sizeof_hdr": ("<i4", 0), "dim": ("(8,)<i2", 40), "datatype": ("<i2", 70), "pixdim": ("(8,)<f4", 76),
    "vox_offset": ("<f4", 108), "scaling": ("(2,)<f4", 112), "xyzt_units": ("u1", 123), "descrip": ("S80", 148),
    "qform_code": ("<i2", 252), "sform_code": ("<i2", 254), "quatern": ("(3,)<f4", 256), "qoffset": ("(3,)<f4", 268),
    "srow": ("(3,4)<f4", 280), "magic": ("S4", 344),
}  # fmt: skip
_FIELDS_2 = {
    "sizeof_hdr": ("<i4", 0), "magic": ("S4", 4), "datatype": ("<i2", 12), "dim": ("(8,)<i8", 16),
    "pixdim": ("(8,)<f8", 104), "vox_offset": ("<i8", 168), "scaling": ("(2,)<f8", 176), "descrip": ("S80", 240),
    "qform_code": ("<i4", 344), "sform_code": ("<i4", 348), "quatern": ("(3,)<f8", 352), "qoffset": ("(3,)<f8", 376),
    "srow": ("(3,4)<f8", 400), "xyzt_units": ("<i4", 500), "unused": ("S15", 525),
}  # fmt: skip
_HEADER, _HEADER_2 = (np.dtype(fields) for fields in (_FIELDS, _FIELDS_2))  # type: ignore[call-overload]
_MAGIC_OF_ONE_FILE, _MAGIC_OF_PAIR = (b"n+1", b"n+2"), (b"ni1", b"ni2")
_GZIP_MAGIC = b"\x1f\x8b\x08"
_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 32: "c8", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8",
          1280: "u8", 1792: "c16"}  # fmt: skip
_EXTENSION_FLAG_BYTES = 4
_MAX_EXTENSION_BYTES = 1 << 28
_CHUNK_BYTES = 1 << 20


def read_nifti(path: Path, channel: int | None) -> sitk.Image:
    header, voxel_file = _header(path), files_of_image(path)[-1]
    if ending_of(voxel_file, PAIR_ENDINGS):
        raise AtlasReplayError(f"{path} is only a header. Put the .img file of the same name beside it.")
    dims = _dims(header)
    require_within_size_limit(dims, str(path))
    size, volume_count = dims[:3], math.prod(dims[3:])
    if header["datatype"] not in _TYPES:
        raise AtlasReplayError(f"{path} holds colours or an unusual voxel type. Give the original T2 volume.")
    dtype = np.dtype(header.dtype["sizeof_hdr"].byteorder + _TYPES[header["datatype"]])
    volume_bytes = math.prod(size) * dtype.itemsize
    require_room(voxel_file, volume_bytes * volume_count)
    first_byte = max(int(header["vox_offset"]), header.dtype.itemsize if voxel_file == path else 0)
    with _opened(voxel_file) as file:
        file.seek(first_byte + volume_bytes * chosen_channel(volume_count, channel, str(path)))
        image = stacked((_scaled(slab, *header["scaling"]) for slab in _slabs(file, size, dtype)), size[2])
        # Never backwards, which would unpack it all again.
        if file.tell() < (end := first_byte + volume_bytes * volume_count):
            file.seek(end - 1)
            _read_exactly(file, 1)
        file.read(1)  # gzip compares its checksum only on reaching the end
    placement = _placement(header, path)
    placement.by_standard.place(image)
    notes = header["descrip"].partition(b"\0")[0].decode("ascii", "replace")
    replace_metadata(image, {**placement.metadata(), NOTES_KEY: notes})
    return image


def read_placement(path: Path) -> Placement:
    return _placement(_header(path), path)


def edited_header(content: bytes, size: tuple[int, ...], placement: Placement | None) -> bytes:
    """Return a NIfTI-1 file's header with another size, and placed for every program as `placement`'s file is."""
    header = bytearray(content[: _HEADER.itemsize + _EXTENSION_FLAG_BYTES])
    stored = np.frombuffer(header, _HEADER, 1)
    stored["dim"][0, 1:4] = size
    for name, values in placement.fields.items() if placement else ():
        stored[name].flat[: values.size] = values
    return bytes(header)


def _opened(path: Path) -> io.BufferedIOBase:
    """Go by content, as ITK does, since browsers and scripts unpack files without renaming them."""
    with path.open("rb") as file:
        is_compressed = file.read(len(_GZIP_MAGIC)) == _GZIP_MAGIC and path.suffix.lower() != ".img"
    return gzip.open(path) if is_compressed else path.open("rb")


def _header(path: Path) -> np.void:
    with _opened(path) as file:
        content = file.read(_HEADER_2.itemsize)
    for layout in (_HEADER, _HEADER.newbyteorder(), _HEADER_2, _HEADER_2.newbyteorder()):
        header = np.frombuffer(content, layout, 1)[0]
        is_sound = 1 <= header["dim"][0] <= 7 and 0 <= header["vox_offset"] < _MAX_EXTENSION_BYTES
        is_named_rightly = header["magic"] in _MAGIC_OF_ONE_FILE or ending_of(path, PAIR_ENDINGS)
        if header["sizeof_hdr"] == layout.itemsize and is_sound and is_named_rightly:
            return header
    raise ValueError("no NIfTI header")


def _dims(header: np.void) -> list[int]:
    dims = header["dim"][1 : header["dim"][0] + 1].tolist()
    # Analyze files often declare a fourth axis of length 0.
    return [*dims, 1, 1][:3] + [length or 1 for length in dims[3:]]


def _placement(header: np.void, path: Path) -> Placement:
    fields = {name: np.ravel(header[name]).astype(float) for name in PLACING_FIELDS}
    if header["magic"] not in (*_MAGIC_OF_ONE_FILE, *_MAGIC_OF_PAIR):  # Analyze keeps other things in these places
        fields = {name: values if name == "pixdim" else np.zeros_like(values) for name, values in fields.items()}
    return Placement(tuple(_dims(header)[:3]), fields | {"pixdim": fields["pixdim"][:4]}, str(path))


def _slabs(file: io.BufferedIOBase, size: list[int], dtype: np.dtype) -> Iterator[np.ndarray]:
    width, height, depth = size
    for start in range(0, depth, step := slices_per_slab(width, height)):
        shape = (min(step, depth - start), height, width)
        yield _read_exactly(file, math.prod(shape) * dtype.itemsize).view(dtype).reshape(shape)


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
