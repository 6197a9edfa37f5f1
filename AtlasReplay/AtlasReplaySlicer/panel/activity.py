"""The progress bar, Cancel button and status line of one section."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from slicer.i18n import tr as _

from AtlasReplayLib.errors import AtlasReplayError, Option
from AtlasReplayLib.worker.messages import Message
from AtlasReplaySlicer.child import CANCELLED, ChildProcess, Job, ignore
from AtlasReplaySlicer.panel.banners import Tone, showBanner

_ESTIMATE_AFTER_S = 3


@dataclass
class Activity:
    """Runs one job at a time, with `controls` disabled meanwhile."""

    child: ChildProcess
    progressBar: Any
    cancelButton: Any
    statusLabel: Any
    controls: list[Any]
    onIdle: Callable[[], None] = ignore
    busy: bool = False

    def __post_init__(self) -> None:
        self.cancelButton.connect("clicked()", lambda: self.child.stop())
        self._stage, self._firstCount, self._stageStarted = "", 0, 0.0
        self._setBusy(False)
        self.say("")

    def run(
        self,
        stage: str,
        makeRequest: Callable[[], Message],
        onDone: Callable[[Any], None],
        onFailed: Callable[[AtlasReplayError], None] = ignore,
    ) -> None:
        """An AtlasReplayError from either function, or from the job, goes to the status line."""

        def done(reply: Any) -> None:
            self._setBusy(False)
            self.say("")
            with self.explaining():
                onDone(reply)
            self.onIdle()

        def failed(error: AtlasReplayError) -> None:
            self._setBusy(False)
            self.explain(error)
            onFailed(error)
            self.onIdle()

        with self.explaining():
            request = makeRequest()
            self._setBusy(True)
            self.showProgress(stage, 0, 0)
            self.child.submit(Job(request, done, failed, self.showProgress))

    def say(self, text: str, tone: Tone = "plain") -> None:
        showBanner(self.statusLabel, text, tone)

    def showProgress(self, stage: str, count: int, total: int) -> None:
        if stage != self._stage:
            # A resumed job does not begin at 0.
            self._stage, self._firstCount, self._stageStarted = stage, count, time.monotonic()
        elapsedS = time.monotonic() - self._stageStarted
        if elapsedS > _ESTIMATE_AFTER_S and count > self._firstCount:
            minutes, seconds = divmod(round(elapsedS * (total - count) / (count - self._firstCount)), 60)
            stage = _("{stage}, about {}:{:02} left").format(minutes, seconds, stage=stage)
        self.say(stage)
        self.progressBar.maximum = total
        self.progressBar.value = count

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except AtlasReplayError as error:
            self.explain(error)

    def explain(self, error: AtlasReplayError) -> None:
        self.say(error.worded(_inPanelWords), "plain" if error is CANCELLED else "failure")

    def _setBusy(self, busy: bool) -> None:
        self.busy = self.progressBar.visible = self.cancelButton.visible = busy
        for control in self.controls:
            control.enabled = not busy


def _inPanelWords(option: Option) -> str:
    fields = {"labels": _("Labels"), "name": _("Name"), "coil": _("Coil")}
    if option.name not in fields:
        return _("the command line's --{name}").format(name=option.name)
    example = f'"{option.value}" in ' if option.value else ""
    return example + _("the field {caption}").format(caption=fields[option.name])
