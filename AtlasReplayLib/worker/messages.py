"""Messages on a pipe: one line of JSON, then the bytes of its arrays. A scan never touches the disk on its way.

A request has "job" and that job's arguments. Each gets one reply, in order: {"done": ...} or {"failed": error}.
Before it may come {"stage": text, "count": n, "total": n} and {"printed": text}, and lines for a bug report as
{"logged": text}, which hold no patient data.
"""

import json
import math
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from AtlasReplayLib.errors import AtlasReplayError, ChoiceError, Option
from AtlasReplayLib.imaging.geometry import Geometry
from AtlasReplayLib.masks.segments import Segment, Segmentation
from AtlasReplayLib.masks.terminology import Structure

Message = dict[str, Any]


@dataclass(frozen=True)
class ModelChoice:
    path: str | None = None
    device: str = "auto"


@dataclass(frozen=True, eq=False)
class SceneVolume:
    """An image as Slicer holds it."""

    voxels: np.ndarray
    """(k, j, i), or vectors."""
    geometry: Geometry
    metadata: dict[str, str] = field(default_factory=dict)
    source: dict[str, Any] | None = None
    """The "path", and any "series" and "channel", with which the library read it."""
    database_file: str | None = None
    """One of its files in Slicer's DICOM database."""
    storage_file: str | None = None


_VALUES = (Geometry, ModelChoice, Option, SceneVolume, Segment, Segmentation, Structure)
_TYPES: dict[str, Any] = {each.__name__: each for each in (*_VALUES, AtlasReplayError, ChoiceError)}

# Marks a header, since a launcher or a start-up script may print to the same pipe.
_MARK = b"\x1eAtlasReplay "


def encode(message: Message) -> bytes:
    arrays: list[np.ndarray] = []

    def set_aside(value: Any) -> Any:
        if isinstance(value, _VALUES):
            return {
                "$type": type(value).__name__,
                "fields": {each.name: getattr(value, each.name) for each in fields(value)},
            }
        if isinstance(value, AtlasReplayError):
            return {
                "$error": "ChoiceError" if isinstance(value, ChoiceError) else "AtlasReplayError",
                "args": value.args,
            }
        if isinstance(value, np.generic):
            return value.item()
        arrays.append(np.ascontiguousarray(value))
        return {"$array": value.dtype.str, "shape": value.shape, "at": sum(array.nbytes for array in arrays[:-1])}

    header = json.dumps(message, default=set_aside)
    byte_count = sum(array.nbytes for array in arrays)
    return b"".join([_MARK, f"{byte_count} {header}\n".encode(), *(array.data for array in arrays)])


class Decoder:
    """Collects bytes as they arrive, in pieces of any size."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, received: bytes) -> list[Message]:
        """Return the messages that `received` completes."""
        self._buffer += received
        return list(iter(self._take, None))

    def _take(self) -> Message | None:
        start = self._buffer.find(_MARK)
        line_end = self._buffer.find(b"\n", start)
        if start < 0 or line_end < 0:
            return None
        byte_count, header = self._buffer[start + len(_MARK) : line_end].split(b" ", 1)
        end = line_end + 1 + int(byte_count)
        if len(self._buffer) < end:
            return None
        taken, self._buffer = self._buffer, self._buffer[end:]
        payload = memoryview(taken)[line_end + 1 : end]
        return json.loads(header, object_hook=lambda stored: _restored(stored, payload))


def _restored(stored: dict[str, Any], payload: memoryview) -> Any:
    if "$type" in stored:
        values = {name: tuple(each) if isinstance(each, list) else each for name, each in stored["fields"].items()}
        return _TYPES[stored["$type"]](**values)
    if "$error" in stored:
        return _TYPES[stored["$error"]](*stored["args"])
    if "$array" in stored:
        return np.frombuffer(payload, stored["$array"], math.prod(stored["shape"]), stored["at"]).reshape(
            stored["shape"]
        )
    return stored
