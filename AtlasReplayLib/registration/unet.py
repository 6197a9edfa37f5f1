"""The U-Net from which the networks are made. Its first step down is in plane only, as slices are thick."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

Triple = tuple[int, int, int]
IN_PLANE: Triple = (1, 2, 2)


class Layer(nn.Sequential):
    """Convolution, batch norm and activation. On a CPU, batch norm is four times as fast as group norm."""

    def __init__(self, inputs: int, outputs: int, kernel: Triple = (3, 3, 3), stride: Triple = (1, 1, 1)) -> None:
        depth, height, width = ((size - 1) // 2 for size in kernel)
        super().__init__(
            nn.Conv3d(inputs, outputs, kernel, stride, (depth, height, width), bias=False),
            nn.BatchNorm3d(outputs, momentum=0.02),
            nn.LeakyReLU(0.05, inplace=True),
        )


class Residual(Layer):
    def forward(self, input: Tensor) -> Tensor:
        change = super().forward(input)
        return input + change if change.requires_grad else change.add_(input)


class UNet(nn.Module):
    """Maps features of `widths[0]` channels to `outputs` channels on the same grid."""

    def __init__(self, widths: tuple[int, ...], outputs: int, first_stride: Triple = IN_PLANE) -> None:
        super().__init__()
        strides = [first_stride] + [(2, 2, 2)] * (len(widths) - 2)
        self.down = nn.ModuleList(
            nn.Sequential(Layer(fine, coarse, stride=stride), Residual(coarse, coarse))
            for (fine, coarse), stride in zip(pairwise(widths), strides, strict=True)
        )
        self.narrow = nn.ModuleList(Layer(coarse, fine, (1, 1, 1)) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(
            Residual(width, width, (1, 3, 3) if stride == IN_PLANE else (3, 3, 3))
            for width, stride in zip(widths[:-1], strides, strict=True)
        )
        self.head = nn.Conv3d(widths[0], outputs, 1)

    def forward(self, features: Tensor) -> Tensor:
        skips = []
        for down in self.down:
            skips.append(features)
            features = down(features)
        for skip, narrow, up in reversed(list(zip(skips, self.narrow, self.up, strict=True))):
            features = up(_joined(narrow(features), skip))
        return self.head(features)


def _joined(coarse: Tensor, fine: Tensor) -> Tensor:
    """Add each coarse voxel to the fine ones that it covers. Without gradients that needs no enlarged copy."""
    counts = coarse.shape[2:]
    if coarse.requires_grad or any(size % count for size, count in zip(fine.shape[2:], counts, strict=True)):
        return functional.interpolate(coarse, fine.shape[2:]).add_(fine)
    cells = fine.unflatten(4, (counts[2], -1)).unflatten(3, (counts[1], -1)).unflatten(2, (counts[0], -1))
    cells.add_(coarse[:, :, :, None, :, None, :, None])
    return fine
