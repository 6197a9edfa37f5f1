"""The client of the PythonSlicer child process, which keeps torch and all long work out of Slicer's own."""

import codecs
import logging
import shutil
import time
import weakref
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.worker.messages import Decoder, Message, encode
from AtlasReplaySlicer import bug_log
from AtlasReplaySlicer.resources import LIBRARY

_PATIENCE_MS = 5000
_REMEMBERED_LOG_CHARACTERS = 2000
CANCELLED = AtlasReplayError(_("Cancelled."))

# Qt kills a process whose QProcess is collected, so each is held here until it has ended.
_alive: set["_Process"] = set()


def ignore(*arguments: Any) -> None:
    pass


@dataclass
class Job:
    """A request, and what to call. Exactly one of onDone and onFailed is called, from the event loop or `stop`."""

    request: Message
    onDone: Callable[[Any], None] = ignore
    onFailed: Callable[[AtlasReplayError], None] = ignore
    onProgress: Callable[[str, int, int], None] = ignore
    onPrinted: Callable[[str], None] = ignore


class ChildProcess:
    """Runs jobs in order. It starts a process when it has none, so it outlives a crash or a stop."""

    def __init__(self, onLog: Callable[[str], None] = logging.debug) -> None:
        self._onLog = onLog
        self._process: _Process | None = None

    @property
    def busy(self) -> bool:
        return bool(self._process and self._process.jobs)

    def submit(self, job: Job) -> None:
        if self._process is None or not self._process.usable:
            self._process = _Process(self._onLog)
            # A script that drops its logic must not leave a model in memory.
            weakref.finalize(self, self._process.stop, False).atexit = False
        self._process.send(job)

    def call(self, request: Message, onPrinted: Callable[[str], None] = ignore) -> Any:
        """Wait for the reply while the application stays alive. Raises AtlasReplayError for a failure."""
        replies: list[Any] = []
        failures: list[AtlasReplayError] = []
        self.submit(Job(request, replies.append, failures.append, onPrinted=onPrinted))
        while not (replies or failures):
            slicer.app.processEvents(qt.QEventLoop.WaitForMoreEvents)
        if failures:
            raise failures[0]
        return replies[0]

    def finish(self) -> None:
        """Wait for all jobs without running the event loop, for when the scene or the application is closing."""
        while self._process and self._process.jobs and self._process.waitForReply():
            pass

    def stop(self, wait: bool = False) -> None:
        """Fail all jobs as cancelled and end the process."""
        if self._process:
            self._process.stop(wait)


class _Process:
    def __init__(self, onLog: Callable[[str], None]) -> None:
        self.usable = True
        self._onLog = onLog
        self.jobs: deque[Job] = deque()
        self._jobStarted = 0.0
        self._decoder = Decoder()
        self._logDecoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._log = ""
        self._qt = qt.QProcess()
        self._qt.connect("readyReadStandardOutput()", self._readReplies)
        self._qt.connect("readyReadStandardError()", self._readLog)
        self._qt.connect("finished(int,QProcess::ExitStatus)", self._onFinished)
        _alive.add(self)
        script = str(LIBRARY / "worker" / "__main__.py")
        self._qt.start(shutil.which("PythonSlicer") or "PythonSlicer", ["-X", "utf8", script])

    def send(self, job: Job) -> None:
        if not self.jobs:
            self._jobStarted = time.monotonic()
        self.jobs.append(job)
        if self._qt.waitForStarted(_PATIENCE_MS):
            self._qt.write(encode(job.request))
        else:
            _alive.discard(self)
            message = _("Could not start PythonSlicer: {cause}. Reinstall Slicer.")
            self._fail(AtlasReplayError(message.format(cause=self._qt.errorString())))

    def waitForReply(self) -> bool:
        return self._qt.waitForReadyRead(6 * _PATIENCE_MS)

    def stop(self, wait: bool) -> None:
        if self not in _alive:
            return
        # PythonSlicer is a launcher, and killing it would leave its Python running. That ends when its input does.
        self._qt.closeWriteChannel()
        self._fail(CANCELLED)
        if wait and not self._qt.waitForFinished(_PATIENCE_MS):
            self._qt.kill()

    def _readReplies(self) -> None:
        for message in self._decoder.feed(self._qt.readAllStandardOutput().data()):
            if not self.jobs:
                return
            if "stage" in message:
                self.jobs[0].onProgress(message["stage"], message["count"], message["total"])
            elif "printed" in message:
                self.jobs[0].onPrinted(message["printed"])
            elif "logged" in message:
                bug_log.note(message["logged"])
            elif "failed" in message:
                self._finish("failed").onFailed(message["failed"])
            else:
                self._finish("done").onDone(message["done"])

    def _finish(self, outcome: str) -> Job:
        job, started, self._jobStarted = self.jobs.popleft(), self._jobStarted, time.monotonic()
        bug_log.note(f"{job.request['job']}: {outcome} after {self._jobStarted - started:.2f} s")
        return job

    def _readLog(self) -> None:
        text = self._logDecoder.decode(self._qt.readAllStandardError().data())
        self._log = (self._log + text)[-_REMEMBERED_LOG_CHARACTERS:]
        if self.usable:
            self._onLog(text)

    def _onFinished(self, exitCode: int) -> None:
        _alive.discard(self)
        bug_log.note(f"The background process ended with status {exitCode}")
        # The timer holds this object until Qt has left the QProcess's signal.
        qt.QTimer.singleShot(0, lambda: self._qt.deleteLater())
        lastWords = self._log.strip().splitlines()[-1:]
        explanation = _(
            "The background process ended unexpectedly ({cause}). If memory was short, close other programs. "
            "The next click starts a new one."
        )
        cause = ": ".join([_("status {code}").format(code=exitCode), *lastWords])
        self._fail(AtlasReplayError(explanation.format(cause=cause)))

    def _fail(self, error: AtlasReplayError) -> None:
        self.usable = False
        while self.jobs:
            self._finish("stopped").onFailed(error)
