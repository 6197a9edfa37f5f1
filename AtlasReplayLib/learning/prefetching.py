"""Making samples ahead on the other cores, since a GPU learns from them faster than one process makes them."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from AtlasReplayLib.learning.loop import Schedule
from AtlasReplayLib.learning.objective import Objective
from AtlasReplayLib.registration.networks import Networks
from AtlasReplayLib.spec import ModelSpec

_MOST_WORKERS = 12
Arrays = dict[str, list[np.ndarray]]


def prefetching(objective: Objective, schedule: Schedule) -> Callable[[Networks, int, torch.device], Tensor]:
    """Return an objective that gives the same losses, if its steps are asked for in order."""
    workers = min(_MOST_WORKERS, torch.get_num_threads() - 1)
    ahead: list[Iterator[Arrays]] = []

    def loss(networks: Networks, step: int, device: torch.device) -> Tensor:
        # Only Linux forks safely, and a spawned process would run the caller's script again.
        if device.type == "cpu" or sys.platform != "linux" or workers < 2:
            return objective(networks, step, device)
        if not ahead:
            steps, order = _Steps(objective, networks.spec, schedule), range(step, schedule.steps)
            loader = DataLoader(
                steps, None, sampler=order, num_workers=workers, collate_fn=_as_is, multiprocessing_context="fork"
            )
            ahead.append(iter(loader))
        batches = {name: list(map(torch.from_numpy, batch)) for name, batch in next(ahead[0]).items()}
        return objective.loss(networks, batches, device)

    return loss


@dataclass
class _Steps(Dataset):
    objective: Objective
    spec: ModelSpec
    schedule: Schedule

    def __getitem__(self, step: int) -> Arrays:
        self.schedule.seed_step(step)
        # Tensors would travel through shared memory, of which a container has too little.
        batches = self.objective.batches(self.spec, step)
        return {name: [each.numpy() for each in batch] for name, batch in batches.items()}


def _as_is(arrays: Any) -> Any:
    return arrays
