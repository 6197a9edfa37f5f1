import pytest
import torch
from library.masks import dice_in_patient_space, write_cohort
from library.stand_in_gpu import CUDA, StandInGpu
from voxelmorph.nn.modules import SpatialTransformer

from AtlasReplayLib import AtlasReplayError, Model, finetune, train
from AtlasReplayLib.segmentation.model_file import read_model

OUT_OF_MEMORY = "Ran on the CPU, because CUDA failed: CUDA out of memory."


@pytest.fixture
def a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    return StandInGpu()


@pytest.fixture
def a_small_gpu(a_gpu, monkeypatch):
    """It runs out of memory just after its first warp of a prototype."""
    forward = SpatialTransformer.forward

    def warp_and_fill(self, channels, field):
        moved = forward(self, channels, field)
        a_gpu.is_full |= field.device == CUDA and channels.shape != field.shape
        return moved

    monkeypatch.setattr(SpatialTransformer, "forward", warp_and_fill)
    return a_gpu


def test_models_on_the_gpu_and_on_the_cpu_take_turns_in_one_process(a_gpu, a_model, a_demo):
    with a_gpu:
        results = [model.segment(a_demo[0]) for model in (a_model, Model.load(), a_model)]
    assert [(result.device, result.notes) for result in results] == [("cpu", ()), ("cuda", ()), ("cpu", ())]
    assert dice_in_patient_space(results[1].mask, results[0].mask) > 0.99


def test_the_cpu_finishes_a_scan_that_the_gpu_began(a_small_gpu, a_model, a_demo):
    with a_small_gpu:
        result = Model.load().segment(a_demo[0])
        later = a_model.segment(a_demo[0])
    assert (result.device, result.notes) == ("cpu", (OUT_OF_MEMORY,))
    assert dice_in_patient_space(result.mask, later.mask) == 1


@pytest.mark.slow
def test_the_cpu_finishes_a_training_that_the_gpu_began(a_small_gpu, a_model, tmp_path, brief_runs):
    cohort = write_cohort(tmp_path / "cohort", a_model.prototypes["UCL-surface"], 5)
    with a_small_gpu:
        report = train([cohort], tmp_path / "model.safetensors", steps=1, public_data=True)
    assert report["notes"] == [OUT_OF_MEMORY]
    assert read_model(tmp_path / "model.safetensors").history[-1]["steps"] == 1


@pytest.mark.parametrize("use", [lambda _: Model.load(), lambda path: finetune(path, path / "model.safetensors")])
def test_a_torch_built_for_numpy_1_is_named_with_the_remedy(monkeypatch, tmp_path, use):
    def refuse(*_):
        raise RuntimeError("Numpy is not available")

    monkeypatch.setattr(torch, "from_numpy", refuse)
    with pytest.raises(AtlasReplayError, match=r"PyTorch .* cannot work with NumPy .*numpy<2"):
        use(tmp_path)
