"""The worker's loop. It ends when its input closes, which also happens when Slicer crashes."""

import _thread
import io
import os
import queue
import signal
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from pathlib import Path

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.garbage import collect_rarely
from AtlasReplayLib.worker.messages import Decoder, Message, encode

GRACE_S = 2.0
"""How long an interrupted job gets to remove its partial files."""
_CHUNK_BYTES = 1 << 20
_LOGGED_FRAMES = 6

Send = Callable[[Message], None]


def serve() -> None:
    # A parent that was started in the background hands down an ignored SIGINT, and no job could be interrupted.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    collect_rarely()
    requests_fd, replies = _take_over_standard_streams()
    requests: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
    lock = threading.Lock()

    def send(message: Message) -> None:
        with lock:
            replies.write(encode(message))
            replies.flush()

    # Only `send` lets an OSError through: the reader has gone, which Windows does not call a broken pipe.
    with suppress(KeyboardInterrupt, OSError), redirect_stdout(_Printed(send)):
        threading.Thread(target=_listen, args=(requests_fd, requests), daemon=True).start()
        for request in iter(requests.get, None):
            send(_answer(request, send))
    # Unloading torch in an orderly way would only keep Slicer waiting.
    os._exit(0)


def _take_over_standard_streams() -> tuple[int, io.BufferedWriter]:
    """Keep the pipes from libraries: their prints would spoil replies, and on Windows loading one stalls on stdin."""
    requests_fd, replies_fd = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests_fd, os.fdopen(replies_fd, "wb")


def _listen(requests_fd: int, requests: "queue.SimpleQueue[Message | None]") -> None:
    decoder = Decoder()
    try:
        while received := os.read(requests_fd, _CHUNK_BYTES):
            for request in decoder.feed(received):
                requests.put(request)
    except Exception:
        traceback.print_exc()  # the process ends before this thread could report it
    finally:
        _thread.interrupt_main()
        requests.put(None)
        time.sleep(GRACE_S)
        os._exit(1)


def _answer(request: Message, send: Send) -> Message:
    def progress(stage: str, done: int, total: int) -> None:
        send({"stage": stage, "count": done, "total": total})

    try:
        from AtlasReplayLib.worker.jobs import JOBS

        return {"done": JOBS[request.pop("job")](progress, **request)}
    except Exception as error:
        send({"logged": _whereabouts(error)})
        return {"failed": error if isinstance(error, AtlasReplayError) else AtlasReplayError(_explanation(error))}


def _explanation(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "Not enough memory. Close other programs or crop the scan."
    traceback.print_exc()
    if isinstance(error, ImportError):
        return f"A Python package is missing or broken ({error}). Press Repair packages under Troubleshooting."
    return f"AtlasReplay failed with {type(error).__name__}: {error}. Report it with the log under Troubleshooting."


def _whereabouts(error: BaseException) -> str:
    """Return an error's kind and where it arose. Its message and full paths could name a patient."""
    frames = traceback.extract_tb(error.__traceback__)[-_LOGGED_FRAMES:]
    places = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in reversed(frames))
    return f"{type(error).__name__} at {places}" + (
        f", from {_whereabouts(error.__cause__)}" if error.__cause__ else ""
    )


class _Printed(io.TextIOBase):
    """Standard output, as messages."""

    def __init__(self, send: Send) -> None:
        self._send = send

    def write(self, text: str) -> int:
        self._send({"printed": text})
        return len(text)
