"""Running a batch's jobs on a Dask cluster whose workers see the same files."""

import ctypes
import platform
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError
from functools import lru_cache
from pathlib import Path
from typing import Any

from AtlasReplayLib import __version__
from AtlasReplayLib.batch.job import Job
from AtlasReplayLib.batch.output_folder import Layout
from AtlasReplayLib.batch.processing import Outcome, failed_row, process
from AtlasReplayLib.batch.shared_model import SharedModel
from AtlasReplayLib.errors import AtlasReplayError

_WAIT_FOR_WORKERS_S = 120
_GLIBC_SETTINGS = ((-1, 256 << 20), (-3, 32 << 20))  # M_TRIM_THRESHOLD and M_MMAP_THRESHOLD, in bytes
_loading = threading.Lock()


def rows_from_cluster(
    jobs: Sequence[Job], layout: Layout, address: str, model: Path | None, device: str, fingerprint: str
) -> Generator[tuple[int, list[Outcome]], None, None]:
    """Yield each job's index and outcomes as it finishes. Dask gives a dead worker's jobs to another."""
    with _connect(address) as client:
        from distributed import KilledWorker, as_completed

        setup = (model, device, fingerprint, __version__)
        futures = client.map(_process_on_worker, list(jobs), layout=layout, setup=setup, pure=False)
        index_of = {future.key: index for index, future in enumerate(futures)}
        for future in as_completed(futures, loop=client.loop):
            index = index_of[future.key]
            try:
                yield index, future.result()
            except KilledWorker:
                yield index, [failed_row(jobs[index], "Every worker that tried it died. Give them more memory.")]
            except (CancelledError, OSError) as error:
                raise AtlasReplayError(f"Lost the cluster at {address}. Run the batch again to resume.") from error


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise AtlasReplayError("A cluster needs Dask. Install it with: pip install distributed") from error
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise AtlasReplayError(f"Found no Dask scheduler at {address}. Check the address and that it runs.") from error
    try:
        client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS_S)
    except (TimeoutError, OSError) as error:
        client.close()
        raise AtlasReplayError(f"The Dask scheduler at {address} has no workers. Start some.") from error
    return client


def _process_on_worker(job: Job, *, layout: Layout, setup: tuple[Path | None, str, str, str]) -> list[Outcome]:
    if not layout.folder.is_dir():
        raise AtlasReplayError(f"A worker cannot see {layout.folder}. Use folders that all machines share.")
    with _loading:
        segmenter = _segmenter(*setup)
    return process(job, layout, segmenter)


@lru_cache(maxsize=1)
def _segmenter(model: Path | None, device: str, fingerprint: str, version: str) -> SharedModel:
    segmenter = SharedModel(model, device)
    if (segmenter.fingerprint, __version__) != (fingerprint, version):
        raise AtlasReplayError("A worker has another model or release of AtlasReplay. Install the same on all.")
    from distributed import get_worker

    segmenter.scans_at_once = get_worker().state.nthreads
    _keep_freed_memory()
    return segmenter


def _keep_freed_memory() -> None:
    """Dask makes glibc hand every freed block back to the system, so each tensor would be paged in afresh."""
    if platform.libc_ver()[0] == "glibc":
        for setting in _GLIBC_SETTINGS:
            ctypes.CDLL(None).mallopt(*setting)
