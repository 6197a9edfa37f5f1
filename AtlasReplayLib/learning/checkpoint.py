"""An unfinished training run on disk: weights, optimiser state and the step. No scan, name or path."""

from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import nn

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.files import write_file
from AtlasReplayLib.learning.optimiser import Optimiser


@dataclass(frozen=True)
class Checkpoint:
    path: Path

    def save(self, module: nn.Module, optimiser: Optimiser, next_step: int) -> None:
        groups = {"weights": module.state_dict(), "optimiser": optimiser.state}
        tensors = {
            f"{group}/{name}": tensor.cpu().contiguous() for group in groups for name, tensor in groups[group].items()
        }
        write_file(self.path, save(tensors, {"step": str(next_step)}))

    def restore(self, module: nn.Module, optimiser: Optimiser) -> int:
        """Load the checkpoint if there is one, and return the step to go on from."""
        if not self.path.exists():
            return 0
        try:
            with safe_open(self.path, "pt") as stored:
                facts = stored.metadata() or {}
                tensors = {name: stored.get_tensor(name).clone() for name in stored.keys()}  # noqa: SIM118
            module.load_state_dict({name: tensors.pop(f"weights/{name}") for name in module.state_dict()})
        except (SafetensorError, KeyError) as error:
            raise AtlasReplayError(f"The checkpoint {self.path} is damaged or outdated. Delete it.") from error
        optimiser.state = {name.removeprefix("optimiser/"): tensor for name, tensor in tensors.items()}
        return int(facts["step"])
