"""The shape of a model: its networks' widths, the grids on which they see a scan, and what they label."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any

_MOST_VOXELS = 1 << 22
_WIDEST = 1024
_LONGEST_LIST = 100


@dataclass(frozen=True)
class Grid:
    """Voxels laid over a gland. The span is in gland diameters, so that small and huge glands look alike."""

    shape: tuple[int, ...]
    """(z, y, x). Keep 3 slices at a network's coarsest level: with fewer, bfloat16 gradients are wrong on a CPU."""
    span: tuple[float, ...]
    """(x, y, z)."""

    def within(self, *bounds: tuple[float, float]) -> tuple[Any, ...]:
        """Return the index of the voxels between these x, y and z offsets from the centre, in diameters."""
        sides = zip(bounds, self.span, self.shape[::-1], strict=True)
        return ..., *[slice(*(round((at / span + 0.5) * count) for at in ends)) for ends, span, count in sides][::-1]


@dataclass(frozen=True)
class ModelSpec:
    """All that is needed to build a model's networks and feed them. A model file holds its own."""

    image_grid: Grid
    """What the tissue network sees. It answers on `label_grid`."""
    context_grid: Grid
    """What the quality classifier sees."""
    prototype_grid: Grid
    overview_spacing_mm: tuple[float, ...]
    """(x, y, z), of the whole scan as the locator sees it."""
    locator_widths: tuple[int, ...]
    tissue_widths: tuple[int, ...]
    registrar_widths: tuple[int, ...]
    classifier_widths: tuple[int, ...]
    labels: tuple[str, ...]
    """The tissue network's outputs, which are also the prototypes' channels after the image."""
    findings: tuple[str, ...]
    """The quality classifier's outputs."""
    demons_sigmas: tuple[float, ...]
    """The smoothing of each demons step, in in-plane voxels of the label grid, coarse to fine."""
    pose_grid: Grid | None = None
    """What the pose network sees. Without one, prototypes keep the scanner's axes."""
    survey_grid: Grid | None = None
    """What the survey network sees. Without one, the coil's glare tells its type and the header's scale is trusted."""

    @property
    def label_grid(self) -> Grid:
        return self._coarser(2)

    @property
    def field_grid(self) -> Grid:
        """Of the registrar's input and output."""
        return self._coarser(4)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "ModelSpec":
        """Undo `dataclasses.asdict`. Raises ValueError for what no training wrote, and would exhaust memory."""
        values: dict[str, Any] = {field.name: stored[field.name] for field in fields(cls)}
        for name, value in values.items():
            if value is None:
                continue
            values[name] = Grid(tuple(value["shape"]), tuple(value["span"])) if "_grid" in name else tuple(value)
            is_huge = "_grid" in name and math.prod(value["shape"]) > _MOST_VOXELS
            if is_huge or len(value) > _LONGEST_LIST or ("_widths" in name and max(value) > _WIDEST):
                raise ValueError(name)
        if min(values["overview_spacing_mm"]) < 1 or values["labels"] != FORMAT_1_SPEC.labels:
            raise ValueError("not what this release segments")
        return cls(**values)

    def _coarser(self, factor: int) -> Grid:
        depth, height, width = self.image_grid.shape
        return Grid((depth, height // factor, width // factor), self.image_grid.span)


# Files of format 1 describe nothing, and all have this shape. It must never change.
FORMAT_1_SPEC = ModelSpec(
    image_grid=Grid((28, 96, 96), (1.9, 1.9, 1.8)),
    context_grid=Grid((12, 32, 32), (2.5, 2.5, 1.5)),
    prototype_grid=Grid((32, 112, 112), (2.6, 2.6, 2.1)),
    overview_spacing_mm=(3.0, 3.0, 5.0),
    locator_widths=(16, 32, 48, 64),
    tissue_widths=(16, 32, 64, 112),
    registrar_widths=(16, 32, 48),
    classifier_widths=(16, 32, 48),
    labels=("gland", "peripheral zone"),
    findings=("usable", "no gland", "front and back swapped", "upside down", "inverted contrast", "other contrast"),
    demons_sigmas=(2.5, 2.0, 2.0, 1.6, 1.6, 1.3, 1.3, 1.3, 1.3, 1.2, 1.2, 1.1),
)
DEFAULT_SPEC = replace(
    FORMAT_1_SPEC,
    demons_sigmas=(2.5, 2.0, 1.6, 1.3, 1.3, 1.1, 1.1, 1.0, 1.0, 1.0, *[0.9] * 10),
    pose_grid=Grid((16, 32, 32), (2.0, 2.0, 2.0)),
    survey_grid=Grid((12, 64, 64), (2.6, 2.6, 1.4)),
)
"""What `train` makes."""
