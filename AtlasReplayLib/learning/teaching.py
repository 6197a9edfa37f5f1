"""The two objectives by which a site's norms are learned without its patients.

Teachers fit the masks of a few cases each. Students see no mask: on each case they imitate the teachers that never saw
it, and so learn to treat the cohort's scans as they would any other (SELENA; Tang et al., USENIX Security 2022).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.func import functional_call
from torch.nn import functional

from AtlasReplayLib.learning.case import Case
from AtlasReplayLib.learning.objective import Batches, Objective
from AtlasReplayLib.learning.samples import Sample, batched, tissue_sample
from AtlasReplayLib.registration.networks import Networks, Weights
from AtlasReplayLib.spec import ModelSpec


@dataclass(frozen=True)
class TeacherObjective(Objective):
    cases: Sequence[Case]

    def batches(self, spec: ModelSpec, step: int) -> Batches:
        return {"tissue": _pair(self.cases, spec)}


@dataclass(frozen=True)
class StudentObjective(Objective):
    groups: Sequence[Sequence[Case]]
    teachers: Sequence[Weights]
    """For each group, norms that owe nothing to it."""

    def batches(self, spec: ModelSpec, step: int) -> Batches:
        group = step % len(self.groups)
        return {"tissue": (_pair(self.groups[group], spec).features, torch.tensor(group))}

    def loss(self, networks: Networks, batches: Batches, device: torch.device) -> Tensor:
        features, group = (each.to(device) for each in batches["tissue"])
        teacher = self.teachers[int(group)]
        norms = {name.removeprefix("tissue."): torch.tensor(array, device=device) for name, array in teacher.items()}
        with torch.no_grad():
            taught = functional_call(networks.tissue, norms, features).sigmoid()
        weights = torch.cat([torch.ones_like(taught[:, :1]), 0.2 * taught[:, :1]], dim=1)  # zones count in the gland
        return functional.binary_cross_entropy_with_logits(networks.tissue(features), taught, weights)


def _pair(cases: Sequence[Case], spec: ModelSpec) -> Sample:
    """These norms will serve this site alone, so one sample of the two looks as its scanner made it."""
    first, second = (cases[index] for index in torch.randint(len(cases), (2,)).tolist())
    return batched([tissue_sample(first, spec, keeps_look=True), tissue_sample(second, spec)])
