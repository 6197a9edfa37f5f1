"""Which device and precision to compute in, and finishing on the CPU when CUDA fails."""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.names import DEVICES

CPU = torch.device("cpu")


class DeviceRunner:
    """Runs work on the wanted device. Once CUDA has failed it stays on the CPU, and `notes` says why."""

    def __init__(self, wanted: str) -> None:
        if wanted not in DEVICES:
            raise AtlasReplayError(f"Unknown device {wanted!r}. Choose one of: {', '.join(DEVICES)}.")
        _require_matching_numpy()
        self.device = torch.device("cuda") if wanted != "cpu" and torch.cuda.is_available() else CPU
        self.notes: tuple[str, ...] = ()
        if wanted == "cuda" and self.device == CPU:
            self.notes = ("Ran on the CPU, because this PyTorch finds no CUDA device.",)

    def run[Outcome](self, work: Callable[[torch.device], Outcome]) -> Outcome:
        if self.device != CPU:
            try:
                return work(self.device)
            # Running out of memory is a RuntimeError; a build without CUDA kernels asserts.
            except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
                cause = str(error).strip().partition("\n")[0].rstrip(".")
                self.device, self.notes = CPU, (f"Ran on the CPU, because CUDA failed: {cause}.",)
        return work(CPU)


def _require_matching_numpy() -> None:
    try:
        torch.from_numpy(np.zeros(1))
    except RuntimeError as error:
        raise AtlasReplayError(
            f"PyTorch {torch.__version__} was built for NumPy 1 and cannot work with NumPy {np.__version__}. "
            'Install "numpy<2", or a newer PyTorch where there is one.'
        ) from error


def fast_precision(device: torch.device) -> torch.autocast:
    """bfloat16 on a CPU that computes in it natively, where it is twice as fast; float32 everywhere else."""
    return torch.autocast("cpu", torch.bfloat16, enabled=device.type == "cpu" and cpu_has_bfloat16())


@cache
def cpu_has_bfloat16() -> bool:
    # oneDNN also says yes where it would only emulate, and torch 2.2 cannot ask the processor.
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return bool(native and torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported())
