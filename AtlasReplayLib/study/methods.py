"""Every method behind one interface: learn a sequence of stages, then segment."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import SimpleITK as sitk
import torch
from safetensors.torch import load_file, save

from AtlasReplayLib.files import atomic_path, remove
from AtlasReplayLib.imaging.grid import upright
from AtlasReplayLib.learning.checkpoint import Checkpoint
from AtlasReplayLib.learning.evaluation import gland_dice, mask_or_empty
from AtlasReplayLib.learning.finetuning import finetune
from AtlasReplayLib.learning.loop import fit
from AtlasReplayLib.registration.device import Runner
from AtlasReplayLib.registration.networks import Networks
from AtlasReplayLib.registration.sampling import Volume
from AtlasReplayLib.segmentation.model import Model
from AtlasReplayLib.segmentation.model_file import read_model
from AtlasReplayLib.segmentation.warping import box_image
from AtlasReplayLib.study.bench import Bench, Stage
from AtlasReplayLib.study.distillation import Bic, Ilt
from AtlasReplayLib.study.learners import Rehearsal, Sequential, Task
from AtlasReplayLib.study.metrics import Scores
from AtlasReplayLib.study.paper_method import PaperAtlas
from AtlasReplayLib.study.penalties import Ewc, RWalk

Segment = Callable[[sitk.Image, int], sitk.Image]
"""From a scan and its site to a mask, which is empty where no gland is found."""


class Method(ABC):
    name: str

    @abstractmethod
    def learn(self, bench: Bench, stages: Sequence[Stage]) -> Path:
        """Return the file of the model that has learned these stages in turn, training only what is missing."""

    @abstractmethod
    def segmenter(self, bench: Bench, stages: Sequence[Stage], prototype: int | None = None) -> Segment:
        """`prototype` is the site whose prototype is to be used on every scan."""

    def path(self, bench: Bench, stages: Sequence[Stage]) -> Path:
        """Return the name under which the model of these stages and its scores are kept."""
        return bench.model_path(self.name, stages)

    def alone(self, bench: Bench, site: int) -> Scores:
        """Return the scores of the model that has learned one site only."""
        return self.scores(bench, [(site,)])

    def scores(self, bench: Bench, stages: Sequence[Stage], prototype: int | None = None) -> Scores:
        def compute() -> Scores:
            segment = self.segmenter(bench, stages, prototype)
            return [
                [gland_dice(segment(one.scan, site), one) for one in bench.test_scans(site)] for site in bench.all_sites
            ]

        suffix = "" if prototype is None else f"_prototype-{prototype + 1}"
        return bench.remembered(self.path(bench, stages).stem + suffix, compute)


class Product(Method):
    """`train`, then `finetune` with its defaults."""

    name = "atlas-replay"

    def learn(self, bench: Bench, stages: Sequence[Stage]) -> Path:
        if len(stages) == 1:
            return bench.first_model(stages[0])
        path = self.path(bench, stages)
        if not path.exists():
            (site,), parent, steps = stages[-1], self.learn(bench, stages[:-1]), bench.later_schedule.steps
            name = bench.prototypes[site].name
            finetune(bench.cohorts[site], path, model=parent, name=name, steps=steps, **bench.learning_options(path))
        return path

    def segmenter(self, bench: Bench, stages: Sequence[Stage], prototype: int | None = None) -> Segment:
        model = Model.load(self.learn(bench, stages), device=bench.device)
        name = None if prototype is None else bench.prototypes[prototype].name
        return lambda scan, site: mask_or_empty(model, scan, name)


@dataclass(frozen=True)
class Baseline(Method):
    name: str
    make: Callable[[], Sequential]
    begins_as: str | None = None
    """The method that has the same first stage."""

    def path(self, bench: Bench, stages: Sequence[Stage]) -> Path:
        return bench.model_path(self.begins_as if self.begins_as and len(stages) == 1 else self.name, stages)

    def learn(self, bench: Bench, stages: Sequence[Stage]) -> Path:
        path = self.path(bench, stages)
        if not path.exists():
            checkpoint = Checkpoint(path.with_suffix(".checkpoint"))
            learner = Runner(bench.device).run(partial(self._trained, bench, stages, checkpoint))
            with atomic_path(path) as target:
                target.write_bytes(save({name: tensor.contiguous() for name, tensor in learner.state_dict().items()}))
            remove(checkpoint.path)
        return path

    def alone(self, bench: Bench, site: int) -> Scores:
        # With one task there is nothing to remember, so all U-Net methods are the same.
        plain = self if isinstance(self.make(), PaperAtlas) else METHODS["sequential"]
        return plain.scores(bench, [(site,)])

    def segmenter(self, bench: Bench, stages: Sequence[Stage], prototype: int | None = None) -> Segment:
        learner = self._loaded(bench, stages).eval()

        @torch.no_grad()
        def segment(scan: sitk.Image, site: int) -> sitk.Image:
            prepared = upright(scan)
            volume = Volume.centred(torch.from_numpy(prepared.voxels)[None], prepared.extent_mm)
            gland = learner.gland(volume, bench.prototypes[site if prototype is None else prototype])
            if gland is None:
                return scan != scan
            placed = box_image(
                gland.voxels[0].numpy(), prepared.frame, gland.centre_mm.numpy(), gland.extent_mm.numpy()
            )
            return sitk.Resample(placed, scan) >= 0.5

        return segment

    def _loaded(self, bench: Bench, stages: Sequence[Stage]) -> Sequential:
        learner = self.make()
        learner.load_state_dict(load_file(self.learn(bench, stages)))
        return learner

    def _trained(
        self, bench: Bench, stages: Sequence[Stage], checkpoint: Checkpoint, device: torch.device
    ) -> Sequential:
        *earlier, stage = stages
        task = Task(
            sites=[bench.sites[site].cases for site in stage],
            prototypes=bench.prototypes_of(stage),
            earlier=[bench.sites[site].cases for sites in earlier for site in sites],
        )
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(bench.seed)
            learner = self._loaded(bench, earlier) if earlier else self.make()
            learner.begin(task)
            if earlier or not learner.shares_first_stage:
                schedule = bench.later_schedule if earlier else bench.first_schedule
                progress = bench.progress_of(checkpoint.path)
                fit(learner, type(learner).loss, schedule, device=device, checkpoint=checkpoint, progress=progress)
            else:
                learner.networks.load_state_dict(
                    Networks.with_weights(read_model(bench.first_model(stage)).weights).state_dict()
                )
            torch.manual_seed(bench.seed)
            learner.cpu().eval().end(task)
        return learner


METHODS: dict[str, Method] = {
    method.name: method
    for method in (
        Baseline("sequential", Sequential),
        Baseline("ewc", Ewc),
        Baseline("rwalk", RWalk),
        Baseline("ilt-kd", partial(Ilt, on_output=True, on_features=False), "sequential"),
        Baseline("ilt-mse", partial(Ilt, on_output=False, on_features=True), "sequential"),
        Baseline("ilt-kd-mse", partial(Ilt, on_output=True, on_features=True), "sequential"),
        Baseline("bic", Bic, "sequential"),
        Baseline("rehearsal", Rehearsal, "sequential"),
        Baseline("atlas-replay-paper", PaperAtlas),
        Product(),
    )
}
