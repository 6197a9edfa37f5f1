"""The library's results behind those of a scene. A scene keeps only a record, from which one is computed again."""

import zlib
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import AtlasReplayLib as library
from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.masks.segments import Segmentation
from AtlasReplayLib.names import SHIPPED_MODEL
from AtlasReplayLib.worker.messages import Message, ModelChoice, SceneVolume
from AtlasReplayLib.worker.volumes import to_scan

if TYPE_CHECKING:
    from AtlasReplayLib import Model, Result

Points = tuple[tuple[float, ...], ...]

_CHOICES = ("prototype", "zones", "inside")
_MOST_REMEMBERED = 2  # a scan and its prior
_remembered: "dict[object, Result]" = {}


def loaded(model: ModelChoice) -> "Model":
    """The model is read again if its file has changed."""
    path = Path(model.path or SHIPPED_MODEL)
    return _load(path, model.device, path.stat().st_mtime_ns if path.is_file() else None)


def remember(volume: SceneVolume, record: Message, result: "Result") -> None:
    _remembered[_key(volume, record)] = result
    for key in list(_remembered)[:-_MOST_REMEMBERED]:
        del _remembered[key]


def automatic(volume: SceneVolume, model: ModelChoice, record: Message) -> "Result":
    if (result := _remembered.get(_key(volume, record))) is None:
        if loaded(model).fingerprint != record["model"]:
            raise AtlasReplayError("This result was made with another model. Choose that model, or segment again.")
        options: dict[str, Any] = {name: record.get(name) for name in _CHOICES}
        remember(volume, record, result := loaded(model).segment(to_scan(volume), **options))
    return result


def corrected(volume: SceneVolume, model: ModelChoice, record: Message) -> "Result":
    points, ends = (tuple(map(tuple, record.get(name) or ())) for name in ("points", "ends"))
    result = automatic(volume, model, record)
    return _refined(result, points, ends) if points or ends else result


@lru_cache(maxsize=_MOST_REMEMBERED)
def _refined(result: "Result", points: Points, ends: Points) -> "Result":
    """The findings ask for the same fit again at every stroke and every digit of the PSA."""
    return result.refine(points, ends=ends)


def as_shown(volume: SceneVolume, model: ModelChoice, record: Message, segmentation: Segmentation) -> "Result":
    """Return a result with the scene's segments. Where its model is gone, the present one lends the transform."""
    if (fingerprint := loaded(model).fingerprint) != record["model"]:
        stand_in = {"model": fingerprint, "inside": record.get("inside")}
        result = automatic(volume, model, stand_in)
    else:
        result = corrected(volume, model, record)
    return replace(result, segmentation=segmentation, reasons=tuple(record["reasons"]))


@lru_cache(maxsize=1)
def _load(path: Path, device: str, modified_ns: int | None) -> "Model":
    return library.Model.load(path, device=device)


def _key(volume: SceneVolume, record: Message) -> object:
    choices = repr([record.get(name) for name in ("model", *_CHOICES)])
    return zlib.crc32(volume.voxels.data), volume.geometry, choices, volume.storage_file, repr(volume.source)
