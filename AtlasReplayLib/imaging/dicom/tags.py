"""Reading DICOM headers, and tags that may be absent, empty or nested."""

import re
import struct
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pydicom
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.multival import MultiValue

from AtlasReplayLib.errors import AtlasReplayError

_IGNORE_PYDICOM = ("ignore", None, Warning, re.compile(r"pydicom\."), 0)
SIGNS_OF_DAMAGE = (
    AttributeError, BytesLengthException, EOFError, IndexError, InvalidDicomError, KeyError, RuntimeError, TypeError,
    ValueError, struct.error, zlib.error,
)  # fmt: skip


@contextmanager
def quiet_pydicom() -> Iterator[None]:
    """Hold back pydicom's warnings of the odd values that anonymisers leave. We check those that matter."""
    filters: Any = warnings.filters  # not `catch_warnings`, which threads that overlap leave in disorder
    filters.insert(0, _IGNORE_PYDICOM)
    try:
        yield
    finally:
        with suppress(ValueError):
            filters.remove(_IGNORE_PYDICOM)


@contextmanager
def explained_damage(path: Path) -> Iterator[None]:
    try:
        with quiet_pydicom():
            yield
    except SIGNS_OF_DAMAGE as error:
        raise AtlasReplayError(
            f"Cannot read {path}: the DICOM file is truncated, damaged or compressed in an unknown way. "
            "Export the series again."
        ) from error


def read_header(path: Path) -> pydicom.Dataset:
    with explained_damage(path):
        return pydicom.dcmread(path, stop_before_pixels=True, force=True)


def text(header: pydicom.Dataset, keyword: str) -> str:
    """Return a tag's values as words, or "" where it is absent or empty."""
    value = header.get(keyword)
    return " ".join(map(str, value)) if isinstance(value, MultiValue) else str("" if value is None else value).strip()


def iso_date(stored: str) -> str:
    return re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", stored)


def frame_value(header: pydicom.Dataset, frame_index: int, group: str, keyword: str) -> Any:
    """Return a frame's value from its own functional groups, the shared ones or the top level, else None."""
    own = header.get("PerFrameFunctionalGroupsSequence") or []
    shared = header.get("SharedFunctionalGroupsSequence") or []
    groups = [*([own[frame_index]] if frame_index < len(own) else []), *shared]
    holders = [*(item for groups_item in groups for item in groups_item.get(group) or []), header]
    return next((holder.get(keyword) for holder in holders if holder.get(keyword) not in (None, "")), None)


def image_type(header: pydicom.Dataset) -> set[str]:
    return set(text(header, "ImageType").upper().split())


def frame_count(header: pydicom.Dataset) -> int:
    return int(header.get("NumberOfFrames") or 1)


def echo_time_ms(header: pydicom.Dataset, frame_index: int) -> float:
    """Return 0 where the tags do not say."""
    return float(frame_value(header, frame_index, "MREchoSequence", "EffectiveEchoTime") or header.get("EchoTime") or 0)
