"""What users stored with release 0.2.0 opens whole, and gives the figures that it gave then."""

import csv
import shutil

import pytest
import SimpleITK as sitk

from AtlasReplayLib import Model, evaluate, measure, read_segmentation, run_batch
from AtlasReplayLib.segmentation.model_file import read_model, write_model
from AtlasReplayLib.spec import FORMAT_1_SPEC


def test_a_finetuned_model(released, real_data):
    model = Model.load(released / "finetuned.safetensors")
    assert (model.fingerprint[:12], model.spec) == ("1f2888b2581e", FORMAT_1_SPEC)
    assert model.segment(released / "scans" / "synthetic-scan.nii.gz").volume_ml == pytest.approx(64.1, abs=0.2)
    assert evaluate(model, real_data / "cohorts" / "UCL").overall.dice == pytest.approx(0.888, abs=0.002)


def test_a_copy_of_that_model_is_the_same_file(released, tmp_path):
    write_model(read_model(released / "finetuned.safetensors"), tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == (released / "finetuned.safetensors").read_bytes()


@pytest.mark.parametrize("is_corrected", [False, True])
def test_a_batch_goes_on_with_this_release_and_keeps_a_corrected_mask(released, tmp_path, is_corrected):
    for name in ("scans", "batch"):
        shutil.copytree(released / name, tmp_path / name, copy_function=shutil.copyfile)
        for folder in (tmp_path / name, *(tmp_path / name).rglob("*")):
            folder.chmod(0o755)
    mask = tmp_path / "batch" / "masks" / "synthetic-scan.nii.gz"
    assert measure(read_segmentation(mask)).volume_ml == pytest.approx(62.4, abs=0.05)
    if is_corrected:
        sitk.WriteImage(sitk.BinaryErode(sitk.ReadImage(mask)), mask)

    (row,) = run_batch(tmp_path / "scans", tmp_path / "batch")

    assert (row.verdict, row.reused, tmp_path / "batch" / row.mask) == ("ok", is_corrected, mask)
    with (tmp_path / "batch" / "results.csv").open(encoding="utf-8-sig") as file:
        (line,) = csv.DictReader(file)
    assert float(line["volume_ml"]) == round(measure(read_segmentation(mask)).volume_ml, 2)
    assert not list((tmp_path / "batch").glob("*edited*"))
