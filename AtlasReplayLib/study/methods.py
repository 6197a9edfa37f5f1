"""Every method behind one interface: learn a sequence of stages, then segment."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import SimpleITK as sitk
import torch
from safetensors.torch import load_file, save

from AtlasReplayLib.files import remove, write_file
from AtlasReplayLib.imaging.upright import upright
from AtlasReplayLib.learning.adaptation import FOLDS
from AtlasReplayLib.learning.checkpoint import Checkpoint
from AtlasReplayLib.learning.evaluation import gland_dice, mask_or_empty
from AtlasReplayLib.learning.finetuning import finetune
from AtlasReplayLib.learning.loop import fit
from AtlasReplayLib.names import FINETUNING_STEPS
from AtlasReplayLib.registration.device import DeviceRunner
from AtlasReplayLib.registration.networks import Networks
from AtlasReplayLib.registration.sampling import Volume
from AtlasReplayLib.segmentation.model import Model
from AtlasReplayLib.segmentation.model_file import read_model
from AtlasReplayLib.study.distillation import Bic, Ilt
from AtlasReplayLib.study.learners import Rehearsal, Sequential, SharedNorms, Task
from AtlasReplayLib.study.paper_method import PaperAtlas
from AtlasReplayLib.study.penalties import Ewc, RWalk
from AtlasReplayLib.study.setup import Stage, Study
from AtlasReplayLib.study.transfer import Scores

Segment = Callable[[sitk.Image, int], sitk.Image]
"""From a scan and its site to a mask, which is empty where no gland is found."""


class Method(ABC):
    name: str

    @abstractmethod
    def learn(self, study: Study, stages: Sequence[Stage]) -> Path:
        """Return the file of the model that has learned these stages in turn, training only what is missing."""

    @abstractmethod
    def segmenter(self, study: Study, stages: Sequence[Stage], prototype: int | None = None) -> Segment:
        """`prototype` is the site whose prototype is to be used on every scan."""

    def path(self, study: Study, stages: Sequence[Stage]) -> Path:
        """Return the name under which the model of these stages and its scores are kept."""
        return study.model_path(self.name, stages)

    def alone(self, study: Study, site: int) -> Scores:
        """Return the scores of the model that has learned one site only."""
        return self.scores(study, [(site,)])

    def scores(self, study: Study, stages: Sequence[Stage], prototype: int | None = None) -> Scores:
        def compute() -> Scores:
            segment = self.segmenter(study, stages, prototype)
            return [
                [gland_dice(segment(one.scan.image, site), one.gland) for one in study.test_scans(site)]
                for site in study.all_sites
            ]

        suffix = "" if prototype is None else f"_prototype-{prototype + 1}"
        return study.remembered(self.path(study, stages).stem + suffix, compute)

    def member_scores(self, study: Study, stages: Sequence[Stage], site: int) -> list[float]:
        """Return the Dice of each of a site's training scans."""

        def compute() -> list[float]:
            segment = self.segmenter(study, stages)
            return [gland_dice(segment(one.scan.image, site), one.gland) for one in study.training_scans(site)]

        return study.remembered(f"{self.path(study, stages).stem}_members-{site + 1}", compute)


@dataclass(frozen=True)
class Product(Method):
    """`train`, then `finetune`."""

    name: str = "atlas-replay"
    public_data: bool = False

    def path(self, study: Study, stages: Sequence[Stage]) -> Path:
        return study.model_path(Product.name if len(stages) == 1 else self.name, stages)

    def learn(self, study: Study, stages: Sequence[Stage]) -> Path:
        if len(stages) == 1:
            return study.first_model(stages[0])
        path = self.path(study, stages)
        if not path.exists():
            (site,), parent = stages[-1], self.learn(study, stages[:-1])
            name, options = study.prototypes[site].name, study.learning_options(path)
            options["steps"] = min(FINETUNING_STEPS, FOLDS * study.later_schedule.steps)  # its runs share them
            finetune(study.cohorts[site], path, model=parent, name=name, public_data=self.public_data, **options)
        return path

    def segmenter(self, study: Study, stages: Sequence[Stage], prototype: int | None = None) -> Segment:
        model = Model.load(self.learn(study, stages), device=study.device)
        name = None if prototype is None else study.prototypes[prototype].name
        return lambda scan, site: mask_or_empty(model, scan, name)


@dataclass(frozen=True)
class Baseline(Method):
    name: str
    make: Callable[[], Sequential]
    begins_as: str | None = None
    """The method that has the same first stage."""

    def path(self, study: Study, stages: Sequence[Stage]) -> Path:
        return study.model_path(self.begins_as if self.begins_as and len(stages) == 1 else self.name, stages)

    def learn(self, study: Study, stages: Sequence[Stage]) -> Path:
        path = self.path(study, stages)
        if not path.exists():
            checkpoint = Checkpoint(path.with_suffix(".checkpoint"))
            learner = DeviceRunner(study.device).run(partial(self._trained, study, stages, checkpoint))
            write_file(path, save({name: tensor.contiguous() for name, tensor in learner.state_dict().items()}))
            remove(checkpoint.path)
        return path

    def alone(self, study: Study, site: int) -> Scores:
        # With one task there is nothing to remember, so all U-Net methods are the same.
        plain = self if isinstance(self.make(), PaperAtlas) else METHODS["sequential"]
        return plain.scores(study, [(site,)])

    def segmenter(self, study: Study, stages: Sequence[Stage], prototype: int | None = None) -> Segment:
        learner = self._loaded(study, stages).eval()

        @torch.no_grad()
        def segment(scan: sitk.Image, site: int) -> sitk.Image:
            prepared = upright(scan)
            volume = Volume.centred(torch.from_numpy(prepared.voxels)[None], prepared.extent_mm)
            gland = learner.gland(volume, study.prototypes[site if prototype is None else prototype])
            if gland is None:
                return scan != scan
            placed = prepared.frame.box_image(gland.voxels[0].numpy(), gland.centre_mm.numpy(), gland.extent_mm.numpy())
            return sitk.Resample(placed, scan) >= 0.5

        return segment

    def _loaded(self, study: Study, stages: Sequence[Stage]) -> Sequential:
        learner = self.make()
        learner.load_state_dict(load_file(self.learn(study, stages)))
        return learner

    def _trained(
        self, study: Study, stages: Sequence[Stage], checkpoint: Checkpoint, device: torch.device
    ) -> Sequential:
        *earlier, stage = stages
        task = Task(
            sites=[study.sites[site].cases for site in stage],
            prototypes=study.prototypes_of(stage),
            earlier=[study.sites[site].cases for sites in earlier for site in sites],
            earlier_prototypes=[one for sites in earlier for one in study.prototypes_of(sites)],
        )
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(study.seed)
            learner = self._loaded(study, earlier) if earlier else self.make()
            learner.begin(task)
            if earlier or not learner.shares_first_stage:
                schedule = learner.later_schedule(study.later_schedule) if earlier else study.first_schedule
                progress = study.progress_of(checkpoint.path)
                fit(learner, type(learner).loss, schedule, device=device, checkpoint=checkpoint, progress=progress)
            else:
                first = read_model(study.first_model(stage))
                learner.networks.load_state_dict(Networks.with_weights(first.spec, first.weights).state_dict())
            torch.manual_seed(study.seed)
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
        Baseline("shared-norms", SharedNorms, "sequential"),
        Product("atlas-replay-public", public_data=True),
        Product(),
    )
}
