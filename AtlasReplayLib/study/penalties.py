"""EWC (Kirkpatrick et al. 2017) and RWalk (Chaudhry et al. 2018): important weights are pulled back."""

from functools import partial

import torch
from torch import Tensor, nn

from AtlasReplayLib.learning.training import training_objective
from AtlasReplayLib.registration.device import CPU
from AtlasReplayLib.study.learners import Sequential, Task

_FISHER_STEPS = 30
_RWALK_DAMPING = 1e-8


class _Anchored(Sequential):
    """Adds strength x importance x (weight - anchor)² to the loss, by its gradient.

    The small networks learn in turn. As a loss term, the penalty would be their only gradient in the other steps, and
    the optimiser would blow it up to a full update.
    """

    importance: Tensor
    anchor: Tensor

    def __init__(self, strength: float, *other_buffers: str) -> None:
        super().__init__()
        self.strength = strength
        count = 0
        for name, parameter in self.networks.named_parameters():
            place = slice(count, count + parameter.numel())
            if not name.startswith("registrar."):  # a U-Net method does not use it, so it must not set the scale
                parameter.register_post_accumulate_grad_hook(partial(self._on_gradient, place))
            count += parameter.numel()
        for name in ("importance", "anchor", *other_buffers):
            self.register_buffer(name, torch.zeros(count))

    def weights(self) -> Tensor:
        return torch.cat([parameter.detach().flatten() for parameter in self.networks.parameters()])

    def observe(self, place: slice, weights: Tensor, gradient: Tensor) -> None:
        """See the task's own gradient of one parameter."""

    def _on_gradient(self, place: slice, parameter: nn.Parameter) -> None:
        assert parameter.grad is not None
        weights = parameter.detach().flatten()
        self.observe(place, weights, parameter.grad.flatten())
        parameter.grad += (2 * self.strength * self.importance[place] * (weights - self.anchor[place])).view(
            parameter.shape
        )


class Ewc(_Anchored):
    """Importance is the diagonal Fisher information at the end of each task."""

    def __init__(self, strength: float = 2.2) -> None:
        super().__init__(strength / 2)

    def end(self, task: Task) -> None:
        parameters = list(self.networks.parameters())
        fisher = torch.zeros_like(self.importance)
        for step in range(_FISHER_STEPS):
            gradients = torch.autograd.grad(self.loss(step, CPU), parameters, allow_unused=True, materialize_grads=True)
            fisher += torch.cat([gradient.flatten() for gradient in gradients]).square() / _FISHER_STEPS
        self.consolidate(fisher)

    def consolidate(self, fisher: Tensor) -> None:
        """The tasks' quadratic penalties add up to one, around their weighted mean."""
        self.importance += fisher
        self.anchor.lerp_(self.weights(), fisher / self.importance.clamp(min=1e-30))


class RWalk(_Anchored):
    """Importance is a running Fisher plus each weight's share in the loss's fall, both scaled to at most 1."""

    shares_first_stage = False  # it must watch that training
    fisher: Tensor
    path_score: Tensor
    old_score: Tensor
    last_weights: Tensor
    last_gradient: Tensor

    def __init__(self, strength: float = 1.7, alpha: float = 0.9) -> None:
        super().__init__(strength, "fisher", "path_score", "old_score", "last_weights", "last_gradient")
        self.alpha = alpha

    def begin(self, task: Task) -> None:
        super().begin(task)
        if not task.earlier:
            # It repeats the shared first stage step for step, so that it starts from the same weights.
            self.objective = training_objective(task.sites, task.prototypes, self.networks.spec)

    def observe(self, place: slice, weights: Tensor, gradient: Tensor) -> None:
        moved = weights - self.last_weights[place]
        distance = 0.5 * self.fisher[place] * moved.square() + _RWALK_DAMPING
        self.path_score[place] -= self.last_gradient[place] * moved / distance
        self.fisher[place].lerp_(gradient.square(), self.alpha)
        self.last_weights[place], self.last_gradient[place] = weights, gradient

    def end(self, task: Task) -> None:
        self.old_score.lerp_(_scaled(self.path_score.clamp(min=0)), 0.5 if task.earlier else 1.0)
        self.importance.copy_(_scaled(self.fisher) + self.old_score)
        self.anchor.copy_(self.weights())
        self.path_score.zero_()
        self.last_gradient.zero_()


def _scaled(values: Tensor) -> Tensor:
    return values / values.max().clamp(min=1e-30)
