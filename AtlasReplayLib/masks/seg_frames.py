"""Decoding the frames of a DICOM SEG. Neither pydicom nor GDCM decodes compressed frames of one bit a pixel."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pydicom
from PIL import Image
from pydicom.uid import UID, ImplicitVRLittleEndian, RLELossless

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.dicom.pixels import stored_pixels
from AtlasReplayLib.imaging.dicom.tags import SIGNS_OF_DAMAGE, frame_count

_DEFLATED_FRAMES = "1.2.840.10008.1.2.8.1"
_NATIVE = (ImplicitVRLittleEndian, "1.2.840.10008.1.2.1", "1.2.840.10008.1.2.1.99", "1.2.840.10008.1.2.2")
_JPEG_2000_START = b"\xff\x4f\xff\x51"
_RLE_HEADER_BYTES = 64


def seg_frames(path: Path, header: pydicom.Dataset) -> np.ndarray:
    """Return the stored values as (frame, row, column)."""
    syntax = UID(header.file_meta.get("TransferSyntaxUID") or ImplicitVRLittleEndian)
    if syntax in _NATIVE:
        return stored_pixels(path)
    try:
        if header.BitsAllocated > 1 and syntax != _DEFLATED_FRAMES:
            return stored_pixels(path)
        frames = _encoded_frames(pydicom.dcmread(path, force=True).PixelData, frame_count(header))
        pixels = np.stack([_decoded(frame, syntax, header) for frame in frames])
        return pixels.reshape(frame_count(header), header.Rows, header.Columns)
    except (AtlasReplayError, OSError, *SIGNS_OF_DAMAGE) as error:
        raise AtlasReplayError(
            f"Cannot decode the {header.BitsAllocated}-bit frames of {path.name}, whose transfer syntax is "
            f"{syntax.name}. Export the SEG again without compression."
        ) from error


def _encoded_frames(pixel_data: bytes, count: int) -> list[bytes]:
    """pydicom 2 and 3 have different functions for this."""
    items, stream = [], io.BytesIO(pixel_data)
    while tag_and_length := stream.read(8):
        items.append(stream.read(struct.unpack("<4xI", tag_and_length)[0]))
    fragments = items[1:]  # after the table of offsets
    if len(fragments) == count:
        return fragments
    return [_JPEG_2000_START + rest for rest in b"".join(fragments).split(_JPEG_2000_START)[1:]]


def _decoded(frame: bytes, syntax: str, header: pydicom.Dataset) -> np.ndarray:
    count, pixel_bytes = header.Rows * header.Columns, max(1, header.BitsAllocated // 8)
    if syntax == _DEFLATED_FRAMES:
        content = zlib.decompressobj(-zlib.MAX_WBITS).decompress(frame, count * pixel_bytes)
    elif syntax == RLELossless:
        content = _expanded_runs(frame[_RLE_HEADER_BYTES:])
    else:
        return np.asarray(Image.open(io.BytesIO(frame), formats=["JPEG2000"])).ravel() > 0
    values = np.frombuffer(content, f"<u{pixel_bytes}")
    # Some writers give each one-bit pixel a byte, and some pack eight into one.
    is_packed = header.BitsAllocated == 1 and len(values) < count
    return (np.unpackbits(values, bitorder="little") if is_packed else values)[:count]


def _expanded_runs(segment: bytes) -> bytes:
    """Undo PackBits. The libraries' decoders must be told the length, which here tells the two layouts apart."""
    parts, stream = [], io.BytesIO(segment)
    while control := stream.read(1):
        if control[0] != 128:
            parts.append(stream.read(control[0] + 1) if control[0] < 128 else stream.read(1) * (257 - control[0]))
    return b"".join(parts)
