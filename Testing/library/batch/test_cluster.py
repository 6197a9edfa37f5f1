import psutil
import pytest
from library.hospital_files import voxels_of
from library.processes import TIMEOUT_S

from AtlasReplayLib import AtlasReplayError, read_scan
from AtlasReplayLib.batch.running import run_batch
from AtlasReplayLib.files import PARTIAL_PREFIX
from AtlasReplayLib.imaging.reading import read_image

distributed = pytest.importorskip("distributed")


def a_cluster(worker_count):
    return distributed.LocalCluster(
        n_workers=worker_count,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        death_timeout=TIMEOUT_S,
    )


@pytest.mark.slow
def test_a_cluster_finishes_though_a_worker_is_killed_midway(write_scans, tmp_path, a_model):
    folder = write_scans(*(f"{index}.nii" for index in range(6)))
    (folder / "corrupt.nii").write_text("no scan")
    killed = []
    with a_cluster(2) as cluster:

        def kill_a_busy_worker(stage, done, total):
            busy = [worker.name for worker in cluster.scheduler.workers.values() if worker.processing]
            if done == 2:
                killed.append(cluster.workers[busy[0]].pid)
                psutil.Process(killed[0]).kill()

        rows = run_batch(folder, tmp_path / "out", scheduler=cluster.scheduler_address, progress=kill_a_busy_worker)
    assert killed
    assert [row.verdict == "failed" for row in rows] == [False] * 6 + [True]
    assert not list(tmp_path.rglob(f"{PARTIAL_PREFIX}*"))
    here, there = a_model.segment(read_scan(folder / "5.nii")).mask, read_image(tmp_path / "out" / rows[5].mask)
    assert there.GetOrigin() == here.GetOrigin()
    assert (voxels_of(here) != voxels_of(there)).sum() < 0.01 * voxels_of(here).sum()
    assert [row.reused for row in run_batch(folder, tmp_path / "out")] == [True] * 6 + [False]


def test_a_cluster_that_is_gone_or_has_no_workers_is_named(write_scans, tmp_path, monkeypatch):
    import dask

    monkeypatch.setattr("AtlasReplayLib.batch.cluster._WAIT_FOR_WORKERS_S", 0.2)
    with a_cluster(0) as cluster, pytest.raises(AtlasReplayError, match="no workers"):
        address = cluster.scheduler_address
        run_batch(write_scans("a.nii"), tmp_path / "out", scheduler=address)
    with dask.config.set({"distributed.comm.timeouts.connect": "1s"}), pytest.raises(AtlasReplayError, match="no Dask"):
        run_batch(tmp_path / "in", tmp_path / "out", scheduler=address)
