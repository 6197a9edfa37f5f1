"""The one model that all of a process's scans share."""

import math
import threading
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
    """Segments on any number of threads at once. A batch with nothing left to do never imports torch."""

    def __init__(self, model: "Model | str | Path | None", device: str) -> None:
        self._device = device
        self._model = None
        if model is None or isinstance(model, str | Path):
            self._contents = read_model(model)
            self.fingerprint, self._prototypes = self._contents.fingerprint, self._contents.prototypes
        else:
            self._model = model
            self.fingerprint, self._prototypes = model.fingerprint, model.prototypes
        self.scans_at_once = 1
        """Among how many scans torch's cores are divided."""
        self._cores = 0
        self._loading = threading.Lock()

    def require_valid(self, options: Options) -> None:
        select(self._prototypes, name=options.prototype, coil=options.coil, tagged_coil=None)

    def segment(self, scan: Scan, options: Options) -> Result:
        import torch

        with self._loading:
            cores = torch.get_num_threads()  # each thread must ask before it sets, or torch resets it later
            self._cores = self._cores or cores
            torch.set_num_threads(math.ceil(self._cores / self.scans_at_once))
            self._model = self._model or self._loaded()
        return self._model.segment(scan, coil=options.coil, prototype=options.prototype, zones=options.zones)

    def close(self) -> None:
        if self._cores:
            import torch

            torch.set_num_threads(self._cores)

    def _loaded(self) -> "Model":
        from AtlasReplayLib.segmentation.model import Model

        try:
            return Model(self._contents, device=self._device)
        except AtlasReplayError as error:
            raise ModelUnavailableError(str(error)) from error
