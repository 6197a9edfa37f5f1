"""ILT (Michieli and Zanuttigh 2019) and BiC (Wu et al. 2019): the last stage's network teaches the next."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional

from AtlasReplayLib.learning.objective import Groups
from AtlasReplayLib.learning.samples import tissue_sample
from AtlasReplayLib.registration.networks import Networks
from AtlasReplayLib.registration.unet import UNet
from AtlasReplayLib.study.learners import Rehearsal, Sequential, Task

_BIAS_SAMPLES_PER_SITE = 4


class Ilt(Sequential):
    """Distils the tissue U-Net's output, its deepest features, or both, each with weight 1."""

    def __init__(self, *, on_output: bool, on_features: bool) -> None:
        super().__init__()
        self._on_output, self._on_features = on_output, on_features
        self._teachers: list[Networks] = []  # a list keeps it out of the state and from the optimiser

    def begin(self, task: Task) -> None:
        super().begin(task)
        self._teachers = [deepcopy(self.networks).for_inference()] if task.earlier else []

    def loss(self, step: int, device: torch.device) -> Tensor:
        with _watching(self.networks) as student:
            loss = super().loss(step, device)
        for teacher in self._teachers:
            with _watching(teacher.on(device)) as taught:
                teacher.on(device).tissue(student["input"])
            if self._on_output:
                loss = loss + functional.binary_cross_entropy_with_logits(student["logits"], taught["logits"].sigmoid())
            if self._on_features:
                loss = loss + functional.mse_loss(student["features"], taught["features"])
        return loss


class Bic(Ilt, Rehearsal):
    """Rehearses and distils, then corrects the logit's scale and offset on one scan held out of each site."""

    def __init__(self) -> None:
        super().__init__(on_output=True, on_features=False)

    def groups(self, task: Task) -> Groups:
        return [(cases[1:], weight) for cases, weight in super().groups(task)]

    @torch.no_grad()
    def end(self, task: Task) -> None:
        if not task.earlier:
            return
        samples = [
            tissue_sample(site[0], self.networks.spec)
            for site in (*task.earlier, *task.sites)
            for _ in range(_BIAS_SAMPLES_PER_SITE)
        ]
        logits = torch.cat([self.networks.tissue(s.features)[0, 0][s.weights[0, 0] > 0] for s in samples])
        scale, offset = bias_correction(logits, torch.cat([s.truth[0, 0][s.weights[0, 0] > 0] for s in samples]))
        head = _backbone(self.networks).head
        assert head.bias is not None
        head.weight[0] *= scale
        head.bias[0] = head.bias[0] * scale + offset


def bias_correction(logits: Tensor, truth: Tensor) -> Tensor:
    """Return the scale and offset of the logits that fit the truth best."""
    line = torch.tensor([1.0, 0.0], requires_grad=True)
    optimiser = torch.optim.LBFGS([line], line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        entropy = functional.binary_cross_entropy_with_logits(logits * line[0] + line[1], truth)
        entropy.backward()
        return entropy

    optimiser.step(loss)
    return line.detach()


def _backbone(networks: Networks) -> UNet:
    return next(module for module in networks.tissue if isinstance(module, UNet))


@contextmanager
def _watching(networks: Networks) -> Iterator[dict[str, Tensor]]:
    """Collect the tissue network's input, deepest features and logits."""
    seen: dict[str, Tensor] = {}

    def on_features(module: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        seen["features"] = output.float()

    def on_logits(module: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        seen["input"], seen["logits"] = inputs[0], output

    with (
        _backbone(networks).down[-1].register_forward_hook(on_features),
        networks.tissue.register_forward_hook(on_logits),
    ):
        yield seen
