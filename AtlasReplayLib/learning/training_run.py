"""What training from scratch and fine-tuning share: guarding the output, resuming, and finishing a model."""

import glob
import hashlib
import json
import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from AtlasReplayLib.files import remove
from AtlasReplayLib.learning.calibration import fitted_thresholds
from AtlasReplayLib.learning.case import Case
from AtlasReplayLib.learning.checkpoint import Checkpoint
from AtlasReplayLib.learning.history import TrainingReport
from AtlasReplayLib.learning.loop import Schedule, fit
from AtlasReplayLib.learning.objective import Objective
from AtlasReplayLib.learning.prefetching import prefetching
from AtlasReplayLib.progress import Progress
from AtlasReplayLib.registration.device import DeviceRunner
from AtlasReplayLib.registration.networks import Networks
from AtlasReplayLib.segmentation.model import Model
from AtlasReplayLib.segmentation.model_file import ModelContents, require_free_name, write_model


class Run:
    """One training run, which ends in one new model file."""

    def __init__(self, output: Path, device: str, progress: Progress) -> None:
        self.output, self.progress = output, progress
        self.runner = DeviceRunner(device)
        require_free_name(output)

    def trained(
        self,
        start: Networks,
        objective: Objective,
        whole: Schedule,
        job: Sequence[object],
        part: tuple[int, int] = (0, 1),
        stage: str = "Training",
    ) -> Networks:
        """Return a copy of `start` whose weights are trained where they require a gradient.

        `job` is all else that the run depends on, and names its checkpoint. `part` is an index and a count of runs
        that share the schedule's steps.
        """
        index, count = part
        schedule = replace(whole, steps=math.ceil(whole.steps / count), seed=(whole.seed * count + index) % 2**32)
        digest = hashlib.sha256(json.dumps([*job, stage, part, asdict(whole), asdict(start.spec)]).encode())
        checkpoint = Checkpoint(self.output.with_name(f"{self.output.name}.{digest.hexdigest()[:12]}.checkpoint"))

        def progress(_: str, done: int, total: int) -> None:
            self.progress(stage, index * total + done, count * total)

        def train_on(device: torch.device) -> Networks:
            networks, loss = deepcopy(start), prefetching(objective, schedule)
            fit(networks, loss, schedule, device=device, checkpoint=checkpoint, progress=progress)
            return networks.cpu()

        return self.runner.run(train_on)

    def calibrated(self, contents: ModelContents, cases: Sequence[Case]) -> ModelContents:
        model = Model(contents, device=self.runner.device.type)
        return replace(contents, thresholds=fitted_thresholds(model, cases, self.progress))

    def finish(self, contents: ModelContents, earlier: list[dict[str, Any]], report: TrainingReport) -> None:
        """Write the model with this run added to its history."""
        write_model(replace(contents, history=[*earlier, report.history_entry()]), self.output)
        for checkpoint in self.output.parent.glob(f"{glob.escape(self.output.name)}.{'?' * 12}.checkpoint"):
            remove(checkpoint)
