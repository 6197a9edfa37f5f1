"""Prostate segmentation in T2 MRI by registering a prototype to the scan. docs/python.md is the reference."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

# By default torch's idle threads spin for milliseconds, and so keep a shared core from the thread that they wait for.
os.environ.setdefault("GOMP_SPINCOUNT", "1000")

# Imported on first use, so that Slicer's panel and --help never wait for torch.
_NAMES = {
    "batch.job": ["BatchReport", "Row"],
    "batch.running": ["run_batch"],
    "errors": ["AtlasReplayError", "ChoiceError"],
    "export.outputs": ["write_segmentation"],
    "imaging.reading": ["open_scan", "read_scan"],
    "imaging.scan": ["Scan"],
    "learning.evaluation": ["Evaluation", "evaluate"],
    "learning.finetuning": ["finetune"],
    "learning.history": ["FinetuningReport", "TrainingReport"],
    "learning.training": ["train"],
    "masks.mask_files": ["read_segmentation"],
    "masks.segments": ["Segment", "Segmentation"],
    "masks.terminology": ["Structure"],
    "segmentation.change": ["Change", "compare"],
    "segmentation.findings": ["Findings"],
    "segmentation.lesions": ["Lesion"],
    "segmentation.sectors": ["Sectors"],
    "segmentation.demo": ["demo_scan"],
    "segmentation.measurements": ["Measurements", "measure"],
    "segmentation.model": ["Model"],
    "segmentation.result": ["Result"],
    "spec": ["DEFAULT_SPEC", "ModelSpec"],
}
_MODULE_OF = {name: module for module, names in _NAMES.items() for name in names}

if TYPE_CHECKING:
    from AtlasReplayLib.batch.job import BatchReport, Row
    from AtlasReplayLib.batch.running import run_batch
    from AtlasReplayLib.errors import AtlasReplayError, ChoiceError
    from AtlasReplayLib.export.outputs import write_segmentation
    from AtlasReplayLib.imaging.reading import open_scan, read_scan
    from AtlasReplayLib.imaging.scan import Scan
    from AtlasReplayLib.learning.evaluation import Evaluation, evaluate
    from AtlasReplayLib.learning.finetuning import finetune
    from AtlasReplayLib.learning.history import FinetuningReport, TrainingReport
    from AtlasReplayLib.learning.training import train
    from AtlasReplayLib.masks.mask_files import read_segmentation
    from AtlasReplayLib.masks.segments import Segment, Segmentation
    from AtlasReplayLib.masks.terminology import Structure
    from AtlasReplayLib.segmentation.change import Change, compare
    from AtlasReplayLib.segmentation.demo import demo_scan
    from AtlasReplayLib.segmentation.findings import Findings
    from AtlasReplayLib.segmentation.lesions import Lesion
    from AtlasReplayLib.segmentation.measurements import Measurements, measure
    from AtlasReplayLib.segmentation.model import Model
    from AtlasReplayLib.segmentation.result import Result
    from AtlasReplayLib.segmentation.sectors import Sectors
    from AtlasReplayLib.spec import DEFAULT_SPEC, ModelSpec

__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
