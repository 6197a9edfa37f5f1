"""The networks of a model, in the order in which a scan meets them."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.registration.device import CPU, fast_precision
from AtlasReplayLib.registration.unet import IN_PLANE, Layer, Residual, UNet
from AtlasReplayLib.spec import Grid, ModelSpec

TYPICAL_DIAMETER_MM = 45.0

Weights = dict[str, np.ndarray]


def changed(weights: Weights, change: Weights) -> Weights:
    return {name: array + change[name] if name in change else array for name, array in weights.items()}


class _Network(nn.Sequential):
    """Runs on the fast path of its device, and takes and gives plain float32."""

    def forward(self, input: Tensor) -> Tensor:
        with fast_precision(input.device):
            layout = torch.contiguous_format if isinstance(self[0], _Patches) else torch.channels_last_3d
            output = super().forward(input.contiguous(memory_format=layout))
        return output.float().contiguous()


class _Patches(nn.Module):
    """Folds 2 x 2 pixels into channels, which halves the grid in plane and loses nothing."""

    def forward(self, batch: Tensor) -> Tensor:
        # As pixel_unshuffle orders them, but channels last in one copy.
        planes = [each[..., row::2, column::2] for each in batch.unbind(1) for row in (0, 1) for column in (0, 1)]
        return torch.stack(planes, dim=-1).movedim(-1, 1)


def backbone(widths: tuple[int, ...], outputs: int) -> nn.Sequential:
    """Return the large U-Net, from two channels on the image grid to `outputs` on the label grid."""
    first = widths[0]
    return _Network(_Patches(), Layer(8, first, (1, 3, 3)), Residual(first, first, (1, 3, 3)), UNet(widths, outputs))


def _summariser(grid: Grid, widths: tuple[int, ...], outputs: int) -> nn.Sequential:
    """Return a network from two channels on a grid to a few numbers."""
    (fine, middle, coarse), (depth, height, width) = widths, grid.shape
    # A finer grid is halved once more in plane.
    finer = [Layer(fine, fine, (1, 3, 3), IN_PLANE)] if height > 32 else []
    shrink = 8 * 2 ** len(finer)
    return _Network(
        Layer(2, fine, (1, 4, 4), IN_PLANE),
        *finer,
        Layer(fine, middle, stride=(2, 2, 2)),
        Residual(middle, middle),
        Layer(middle, coarse, stride=(2, 2, 2)),
        Residual(coarse, coarse),
        nn.Conv3d(coarse, outputs, (depth // 4, height // shrink, width // shrink)),
        nn.Flatten(),
    )


class Networks(nn.Module):
    """All learned weights.

    locator: locator_features of a whole coarse scan -> the gland's logit, at half the in-plane resolution.
    quality_classifier: box_features on the context grid -> a logit for each of the spec's findings.
    tissue: box_features on the image grid -> logits on the label grid of "gland" and "peripheral, if gland".
    registrar: VoxelMorph. Scan and prototype channels on the field grid -> a stationary velocity field.
    pose: registration.pose.pose_features -> how the gland is turned against the prototypes.
    survey: box_features on the survey grid -> the logits of "balloon" and "spoilt", and the logarithm of the box's
        true size in plane and across, judged by the pelvis, over TYPICAL_DIAMETER_MM.

    Only the small registrar sees a prototype, so each further prototype costs little.
    """

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec
        self.locator = _Network(_Patches(), Layer(8, spec.locator_widths[0], (1, 3, 3)), UNet(spec.locator_widths, 1))
        self.quality_classifier = _summariser(spec.context_grid, spec.classifier_widths, len(spec.findings))
        self.tissue = backbone(spec.tissue_widths, len(spec.labels))
        velocity = UNet(spec.registrar_widths, 3, first_stride=(2, 2, 2))
        nn.init.normal_(velocity.head.weight, std=1e-3)
        self.registrar = _Network(Layer(8, spec.registrar_widths[0], (1, 3, 3)), velocity)
        if spec.pose_grid:
            self.pose = _summariser(spec.pose_grid, spec.classifier_widths, 3)
        if spec.survey_grid:
            self.survey = _summariser(spec.survey_grid, spec.classifier_widths, 4)
        self.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
        self._copies: dict[torch.device, Networks] = {}

    @classmethod
    def with_weights(cls, spec: ModelSpec, weights: Mapping[str, np.ndarray]) -> "Networks":
        with torch.random.fork_rng(devices=[]):  # loading a model must not move the caller's random numbers
            networks = cls(spec)
        try:
            networks.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        except RuntimeError as error:
            raise AtlasReplayError("The model's weights do not fit these networks. Use another model.") from error
        return networks

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *others: Any) -> None:
        for name in [name for name in state if name.startswith(f"{prefix}inspector.")]:  # its name in format 1
            state[name.replace("inspector.", "quality_classifier.")] = state.pop(name)
        super()._load_from_state_dict(state, prefix, *others)

    def weights(self) -> Weights:
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.state_dict().items()}

    def learnable_weights(self) -> Weights:
        return {name: each.numpy(force=True).copy() for name, each in self.named_parameters() if each.requires_grad}

    def widen_gland(self, logit_offset: float) -> None:
        self.get_parameter("tissue.3.head.bias").data[0] += logit_offset

    def norms_only(self) -> "Networks":
        """Leave nothing to learn but the scales and offsets of the channels that find and outline the gland."""
        for name, parameter in self.named_parameters():
            parameter.requires_grad_(name.startswith(("locator.", "tissue.")) and parameter.ndim == 1)
        return self

    def for_inference(self) -> "Networks":
        """Fold each norm into its convolution, in place. The networks cannot be trained afterwards."""
        self.eval().requires_grad_(False)
        for layer in self.modules():
            if isinstance(layer, Layer):
                layer[0], layer[1] = nn.utils.fuse_conv_bn_eval(layer[0], layer[1]), nn.Identity()  # type: ignore
        return self

    def on(self, device: torch.device) -> "Networks":
        """Return these networks on a device. The CPU keeps its own, since a failed GPU may not give them back."""
        if device == CPU:
            return self
        if device not in self._copies:
            self._copies[device] = deepcopy(self).to(device)
        return self._copies[device]
