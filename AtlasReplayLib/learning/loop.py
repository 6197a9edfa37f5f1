"""The one training loop. It runs on prepared tensors, and resumes from its checkpoint step for step."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from AtlasReplayLib.errors import AtlasReplayError, Option
from AtlasReplayLib.learning.checkpoint import Checkpoint
from AtlasReplayLib.learning.optimiser import Optimiser
from AtlasReplayLib.progress import Progress

_CHECKPOINT_SECONDS = 20


@dataclass(frozen=True)
class Schedule:
    steps: int
    seed: int = 0
    peak_learning_rate: float = 0.012
    frozen_norms_from: float = 0.8
    """Batches of two have noisy statistics, so training ends with the fixed ones that segmentation uses."""
    warm_up_steps: int = 60

    def __post_init__(self) -> None:
        if self.steps < 1 or not 0 <= self.seed < 2**32:
            raise AtlasReplayError("Training needs at least 1 step, and a seed from 0 to 4294967295.")

    def seed_step(self, step: int) -> None:
        torch.default_generator.manual_seed(self.seed * 1_000_003 + step)

    def learning_rate(self, step: int) -> float:
        warm_up = (step + 1) / min(self.warm_up_steps, self.steps)
        return self.peak_learning_rate * min(1.0, warm_up, (1 - step / self.steps) / 0.8)


def fit[Trained: nn.Module](
    module: Trained,
    objective: Callable[[Trained, int, torch.device], Tensor],
    schedule: Schedule,
    *,
    device: torch.device,
    checkpoint: Checkpoint,
    progress: Progress,
) -> None:
    """Train `module` in place."""
    module.to(device)
    optimiser = Optimiser(module)
    first_step = checkpoint.restore(module, optimiser)
    saved_at = time.monotonic()
    with torch.random.fork_rng(devices=[]):
        for step in range(first_step, schedule.steps):
            schedule.seed_step(step)
            module.train(step < schedule.frozen_norms_from * schedule.steps)
            loss = objective(module, step, device)
            if not loss.isfinite():
                raise AtlasReplayError(
                    f"Training diverged at step {step}. Check the masks, or try another seed with ", Option("seed"), "."
                )
            loss.backward()
            optimiser.step(schedule.learning_rate(step))
            if step + 1 == schedule.steps or time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
                checkpoint.save(module, optimiser, step + 1)
                saved_at = time.monotonic()
            progress("Training", step + 1, schedule.steps)
    module.eval()
