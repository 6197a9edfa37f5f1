"""Messages on a pipe: one line of JSON, then the bytes of its arrays. A scan never touches the disk on its way.

A request has "job" and that job's arguments. Each gets one reply, in order: {"done": ...} or {"failed": text}.
Before it may come {"stage": text, "count": n, "total": n} and {"printed": text}, and lines for a bug report as
{"logged": text}, which hold no patient data.
"""

import json
import math
from typing import Any

import numpy as np

Message = dict[str, Any]

# Marks a header, since a launcher or a start-up script may print to the same pipe.
_MARK = b"\x1eAtlasReplay "


def encode(message: Message) -> bytes:
    arrays: list[np.ndarray] = []

    def set_aside(value: np.ndarray | np.generic) -> Any:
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
        return json.loads(header, object_hook=lambda fields: _restored(fields, payload))


def _restored(fields: dict[str, Any], payload: memoryview) -> Any:
    if "$array" not in fields:
        return fields
    shape = fields["shape"]
    return np.frombuffer(payload, fields["$array"], math.prod(shape), fields["at"]).reshape(shape)
