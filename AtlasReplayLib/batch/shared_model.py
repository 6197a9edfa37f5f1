"""The one model that all of a process's scans share."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from AtlasReplayLib.batch.job import Options
from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.scan import Scan
from AtlasReplayLib.segmentation.model_file import read_model
from AtlasReplayLib.segmentation.result import Result
from AtlasReplayLib.segmentation.selection import select

if TYPE_CHECKING:
    from AtlasReplayLib.segmentation.model import Model


class ModelUnavailableError(AtlasReplayError):
    """No scan can be segmented, so the batch stops."""


class SharedModel:
    """Segments one scan at a time for any number of threads. A batch with nothing left to do never imports torch."""

    def __init__(self, model: "Model | str | Path | None", device: str) -> None:
        self._device = device
        self._model = None
        if model is None or isinstance(model, str | Path):
            self._contents = read_model(model)
            self.fingerprint, self._prototypes = self._contents.fingerprint, self._contents.prototypes
        else:
            self._model = model
            self.fingerprint, self._prototypes = model.fingerprint, model.prototypes
        # Always the same thread, because torch starts a team of its own for every thread that calls it.
        self._thread = ThreadPoolExecutor(1, "atlas-replay-model")

    def require_valid(self, options: Options) -> None:
        select(self._prototypes, name=options.prototype, coil=options.coil, tagged_coil=None)

    def segment(self, scan: Scan, options: Options) -> Result:
        return self._thread.submit(self._segment, scan, options).result()

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _segment(self, scan: Scan, options: Options) -> Result:
        if self._model is None:
            from AtlasReplayLib.segmentation.model import Model

            try:
                self._model = Model(self._contents, device=self._device)
            except AtlasReplayError as error:
                raise ModelUnavailableError(str(error)) from error
        return self._model.segment(scan, coil=options.coil, prototype=options.prototype, zones=options.zones)
