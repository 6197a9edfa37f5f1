"""The plain end-to-end learner, on which each baseline is a variation, and two that rehearse."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from AtlasReplayLib.atlas.prototype import Prototype
from AtlasReplayLib.learning.adaptation import norm_schedule
from AtlasReplayLib.learning.case import Case
from AtlasReplayLib.learning.loop import Schedule
from AtlasReplayLib.learning.objective import AtlasObjective, Groups, Turns, site_groups
from AtlasReplayLib.learning.replay import REPLAY_SHARE, replayed_case
from AtlasReplayLib.registration.networks import Networks
from AtlasReplayLib.registration.registrar import GLAND
from AtlasReplayLib.registration.sampling import Volume
from AtlasReplayLib.segmentation.locating import find_gland, locate
from AtlasReplayLib.spec import DEFAULT_SPEC

KEPT_SCANS = 7


@dataclass(frozen=True)
class Task:
    """One stage. Only the rehearsal methods may look at `earlier`."""

    sites: Sequence[Sequence[Case]]
    prototypes: Sequence[Prototype]
    """One for each of `sites`."""
    earlier: Sequence[Sequence[Case]] = ()
    earlier_prototypes: Sequence[Prototype] = ()


class Sequential(nn.Module):
    """The product's locator and tissue U-Net, whose estimate is the mask. What a method remembers goes in buffers."""

    shares_first_stage = True
    turns: Turns = (("tissue",), ("tissue", "locator"), ("tissue", "quality_classifier"))

    def __init__(self) -> None:
        super().__init__()
        self.networks = Networks(DEFAULT_SPEC)

    def later_schedule(self, usual: Schedule) -> Schedule:
        return usual

    def groups(self, task: Task) -> Groups:
        return site_groups(task.sites)

    def begin(self, task: Task) -> None:
        """Called with the last stage's state, before any checkpoint of this stage is restored."""
        self.objective = AtlasObjective.of(self.groups(task), torch.empty(0), self.turns)

    def loss(self, step: int, device: torch.device) -> Tensor:
        return self.objective(self.networks, step, device)

    def end(self, task: Task) -> None:
        """Called on the CPU after the stage's last step."""

    def gland(self, scan: Volume, prototype: Prototype) -> Volume | None:
        """Return the gland's probability. Only a registration method uses the site's `prototype`."""
        estimate = find_gland(self.networks, scan, locate(self.networks, scan.coarse(DEFAULT_SPEC.overview_spacing_mm)))
        return estimate.box.volume(estimate.view[0, GLAND], estimate.grid) if estimate else None


class Rehearsal(Sequential):
    """Keeps real scans of each earlier site, and draws every site equally often."""

    def groups(self, task: Task) -> Groups:
        return [(cases, 1.0) for cases in (*(site[:KEPT_SCANS] for site in task.earlier), *task.sites)]


class SharedNorms(Sequential):
    """Learns norms as the default does, but one set serves all sites, and replayed prototypes protect them."""

    turns = (("tissue",), ("tissue", "locator"))

    def later_schedule(self, usual: Schedule) -> Schedule:
        return norm_schedule(usual.steps, usual.seed)

    def begin(self, task: Task) -> None:
        super().begin(task)
        self.networks.norms_only()

    def groups(self, task: Task) -> Groups:
        replayed = [replayed_case(prototype, DEFAULT_SPEC) for prototype in task.earlier_prototypes]
        return [(task.sites[0], 1 - REPLAY_SHARE), (replayed, REPLAY_SHARE)]
