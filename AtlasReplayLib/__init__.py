"""Prostate segmentation in T2 MRI by registering a prototype to the scan."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from AtlasReplayLib.errors import AtlasReplayError

if TYPE_CHECKING:
    from AtlasReplayLib.imaging.reading import read_scan
    from AtlasReplayLib.learning.finetuning import finetune
    from AtlasReplayLib.learning.training import train
    from AtlasReplayLib.segmentation.model import Model
    from AtlasReplayLib.segmentation.result import Result

__version__ = "0.2.0"
__all__ = ["AtlasReplayError", "Model", "Result", "finetune", "read_scan", "train"]

# Imported on first use, so that Slicer's panel and --help never wait for torch.
_MODULE_OF = {
    "Model": "segmentation.model",
    "Result": "segmentation.result",
    "finetune": "learning.finetuning",
    "read_scan": "imaging.reading",
    "train": "learning.training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
