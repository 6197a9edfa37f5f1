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
from AtlasReplayLib.learning.samples import Sample, batched, locator_sample, tissue_sample
from AtlasReplayLib.registration.networks import Networks, Weights
from AtlasReplayLib.spec import ModelSpec


@dataclass(frozen=True)
class TeacherObjective(Objective):
    cases: Sequence[Case]

    def batches(self, spec: ModelSpec, step: int) -> Batches:
        return _pairs(self.cases, spec)


@dataclass(frozen=True)
class StudentObjective(Objective):
    groups: Sequence[Sequence[Case]]
    teachers: Sequence[Weights]
    """For each group, norms that owe nothing to it."""

    def batches(self, spec: ModelSpec, step: int) -> Batches:
        group = step % len(self.groups)
        return {name: (pair.features, torch.tensor(group)) for name, pair in _pairs(self.groups[group], spec).items()}

    def loss(self, networks: Networks, batches: Batches, device: torch.device) -> Tensor:
        parts = (
            _imitation(networks, name, features.to(device), self.teachers[int(group)])
            for name, (features, group) in batches.items()
        )
        return sum(parts, torch.zeros((), device=device))


def _imitation(networks: Networks, name: str, features: Tensor, teacher: Weights) -> Tensor:
    network = networks.get_submodule(name)
    own = [key for key, parameter in network.named_parameters() if parameter.requires_grad]
    norms = {key: torch.tensor(teacher[f"{name}.{key}"], device=features.device) for key in own}
    with torch.no_grad():
        taught = functional_call(network, norms, features).sigmoid()
    weights = torch.ones_like(taught)
    weights[:, 1:] = 0.2 * taught[:, :1]  # zones count only in the gland
    return functional.binary_cross_entropy_with_logits(network(features), taught, weights)


def _pairs(cases: Sequence[Case], spec: ModelSpec) -> dict[str, Sample]:
    """These norms will serve this site alone, so one tissue sample of the two looks as its scanner made it."""
    first, second = (cases[index] for index in torch.randint(len(cases), (2,)).tolist())
    return {
        "tissue": batched([tissue_sample(first, spec, keeps_look=True), tissue_sample(second, spec)]),
        "locator": batched([locator_sample(first, spec), locator_sample(second, spec)]),
    }
