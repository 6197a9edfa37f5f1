"""The model file: safetensors with JSON metadata. Reading it needs no torch and runs no code.

docs/models.md describes the format.
"""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from AtlasReplayLib.atlas.protocol import Protocol
from AtlasReplayLib.atlas.prototype import Prototype, from_bytes, to_bytes
from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.files import require_writable, write_file
from AtlasReplayLib.names import SHIPPED_MODEL
from AtlasReplayLib.spec import FORMAT_1_SPEC, ModelSpec

FORMAT_VERSION = 2
LARGEST_BYTES = 500_000_000
_METADATA_KEY = "atlas-replay"
_PROTOTYPE_FACTS = ("name", "coil", "diameter_mm", "scan_count", "public")
_REMEDY = "Copy the file again, or use the shipped model."

ModelPath = str | Path | None


@dataclass(frozen=True)
class ModelContents:
    spec: ModelSpec
    weights: dict[str, np.ndarray]
    prototypes: dict[str, Prototype]
    thresholds: dict[str, float]
    """Of the verdict."""
    history: list[dict[str, Any]] = field(default_factory=list)
    """One entry for each training run that led to this model, oldest first."""
    fingerprint: str = ""
    """A hash of everything else, as last read from a file."""
    format_version: int = FORMAT_VERSION
    """A copy keeps its format, and so its fingerprint."""


def require_free_name(path: Path) -> None:
    require_writable(path)
    if path.exists():
        raise AtlasReplayError(f"{path} exists, and a model is never overwritten. Choose a new name.")


def write_model(contents: ModelContents, path: Path) -> None:
    require_free_name(path)
    tensors = {f"weights/{name}": _compact(array) for name, array in contents.weights.items()}
    prototypes = list(contents.prototypes.values())
    tensors |= {f"prototypes/{index}": to_bytes(prototype.channels) for index, prototype in enumerate(prototypes)}
    tensors |= {f"norms/{at}/{name}": array for at, one in enumerate(prototypes) for name, array in one.norms.items()}
    facts = {
        "format_version": contents.format_version,
        **({"spec": asdict(contents.spec)} if contents.format_version > 1 else {}),
        "prototypes": list(map(_facts_of, prototypes)),
        "thresholds": contents.thresholds,
        "history": contents.history,
    }
    metadata = {_METADATA_KEY: json.dumps(facts | {"sha256": _checksum(facts, tensors)})}
    write_file(path, save(tensors, metadata))


def read_model(path: ModelPath = None) -> ModelContents:
    """Read and verify a model file; the shipped one by default."""
    path = Path(path or SHIPPED_MODEL)
    if not path.is_file():
        raise AtlasReplayError(f"There is no model file at {path}. Check the path, or use the shipped model.")
    if path.stat().st_size > LARGEST_BYTES:
        raise AtlasReplayError(f"{path} is over {LARGEST_BYTES // 10**6} MB, too large to be a model. Choose another.")
    try:
        return _read(path)
    except OSError as error:
        raise AtlasReplayError(f"Cannot read the model {path}: {error}. Check its permissions.") from error
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise AtlasReplayError(f"{path} is damaged, cut short or not an AtlasReplay model. {_REMEDY}") from error


def _read(path: Path) -> ModelContents:
    with safe_open(path, "numpy") as stored:
        text = (stored.metadata() or {}).get(_METADATA_KEY)
        if text is None:
            raise AtlasReplayError(f"{path} is not an AtlasReplay model. Choose a file made by train or finetune.")
        facts = json.loads(text)
        if facts["format_version"] > FORMAT_VERSION:
            raise AtlasReplayError(
                f"{path} has format version {facts['format_version']}, but this release reads up to "
                f"{FORMAT_VERSION}. Update AtlasReplay."
            )
        tensors = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
    checksum = facts.pop("sha256")
    if checksum != _checksum(facts, tensors):
        raise AtlasReplayError(f"{path} is damaged: its checksum does not match. {_REMEDY}")
    spec = ModelSpec.from_json(facts["spec"]) if facts["format_version"] > 1 else FORMAT_1_SPEC
    prototypes = {}
    for index, entry in enumerate(facts["prototypes"]):
        own = [name for name in tensors if name.startswith(f"norms/{index}/")]
        prototypes[entry["name"]] = Prototype(
            channels=from_bytes(tensors.pop(f"prototypes/{index}")),
            grid=spec.prototype_grid,
            protocol=Protocol(**entry["protocol"]) if "protocol" in entry else None,
            norms={name.rpartition("/")[2]: tensors.pop(name) for name in own},
            **{key: entry[key] for key in _PROTOTYPE_FACTS},
        )
    weights = {name.removeprefix("weights/"): array for name, array in tensors.items()}
    return ModelContents(
        spec, weights, prototypes, facts["thresholds"], facts["history"], checksum, facts["format_version"]
    )


def _facts_of(prototype: Prototype) -> dict[str, Any]:
    facts = {key: getattr(prototype, key) for key in _PROTOTYPE_FACTS}
    return facts | ({"protocol": asdict(prototype.protocol)} if prototype.protocol else {})


def _compact(array: np.ndarray) -> np.ndarray:
    # Kernels are nearly all of the file; the norms' statistics could overflow half precision.
    return array.astype(np.float16 if array.ndim > 1 else array.dtype, order="C")


def _checksum(facts: dict[str, Any], tensors: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(facts, sort_keys=True).encode())
    for name, array in sorted(tensors.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
