"""What training from scratch and fine-tuning share: guarding the output, resuming, and finishing a model."""

import glob
import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from AtlasReplayLib.atlas.prototype import Prototype
from AtlasReplayLib.files import remove
from AtlasReplayLib.learning.calibration import fitted_thresholds
from AtlasReplayLib.learning.case import Case
from AtlasReplayLib.learning.checkpoint import Checkpoint
from AtlasReplayLib.learning.history import TrainingReport
from AtlasReplayLib.learning.loop import Schedule, fit
from AtlasReplayLib.learning.objective import AtlasObjective
from AtlasReplayLib.learning.prefetching import prefetching
from AtlasReplayLib.progress import Progress
from AtlasReplayLib.registration.device import DeviceRunner
from AtlasReplayLib.registration.networks import Networks
from AtlasReplayLib.segmentation.model import Model
from AtlasReplayLib.segmentation.model_file import ModelContents, require_free_name, write_model


class Run:
    """One training run, which ends in one new model file."""

    def __init__(self, output: Path, schedule: Schedule, device: str, progress: Progress) -> None:
        self.output, self.schedule, self.progress = output, schedule, progress
        self.runner = DeviceRunner(device)
        require_free_name(output)

    def trained(self, start: Networks, objective: AtlasObjective, job: Sequence[object]) -> Networks:
        """Return a trained copy of `start`. `job` is all else that the run depends on, and names its checkpoint."""
        digest = hashlib.sha256(json.dumps([*job, asdict(self.schedule), asdict(start.spec)]).encode()).hexdigest()
        checkpoint = Checkpoint(self.output.with_name(f"{self.output.name}.{digest[:12]}.checkpoint"))

        def train_on(device: torch.device) -> Networks:
            networks = Networks.with_weights(start.spec, start.weights())
            loss = prefetching(objective, self.schedule)
            fit(networks, loss, self.schedule, device=device, checkpoint=checkpoint, progress=self.progress)
            return networks.cpu()

        return self.runner.run(train_on)

    def calibrated(self, networks: Networks, prototypes: dict[str, Prototype], cases: Sequence[Case]) -> ModelContents:
        contents = ModelContents(networks.spec, networks.weights(), prototypes, thresholds={})
        model = Model(contents, device=self.runner.device.type)
        return replace(contents, thresholds=fitted_thresholds(model, cases, self.progress))

    def finish(self, contents: ModelContents, earlier: list[dict[str, Any]], report: TrainingReport) -> None:
        """Write the model with this run added to its history."""
        write_model(replace(contents, history=[*earlier, report.history_entry()]), self.output)
        for checkpoint in self.output.parent.glob(f"{glob.escape(self.output.name)}.{'?' * 12}.checkpoint"):
            remove(checkpoint)
