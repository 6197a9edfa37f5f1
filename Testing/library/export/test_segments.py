"""Every segment, who made it and the doubts about it reach every format, and no output harms another file."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from library.hospital_files import item, placed, small_scan, small_zones, voxels_of, write_classic
from library.masks import labels_in, like, segmented
from library.processes import run_python
from PIL import Image

from AtlasReplayLib import AtlasReplayError, Scan, Structure, measure, open_scan, read_segmentation, write_segmentation
from AtlasReplayLib.cli.main import main
from AtlasReplayLib.export.endings import MASK_ENDINGS, OUTPUT_ENDINGS
from AtlasReplayLib.export.outputs import write_result
from AtlasReplayLib.imaging.reading import read_image, read_scan
from AtlasReplayLib.imaging.writing import write_image

ZONES = voxels_of(small_zones())
LESION = np.zeros_like(ZONES)
LESION[3:6, 12:31, 20:27] = 1  # across both zones and out of the gland
READABLE = [".nii.gz", ".nrrd", ".mha", ".seg.nrrd", ".dcm"]


@pytest.fixture
def a_series(tmp_path):
    write_classic(small_scan(), tmp_path / "series")
    return open_scan(tmp_path / "series")


def with_lesion(name="Läsion 1"):
    return segmented(small_zones()).with_segment(Structure(name, (255, 0, 255)), like(small_zones(), LESION))


@pytest.mark.parametrize("ending", [".seg.nrrd", ".dcm"])
@pytest.mark.parametrize("name", ["Läsion 1", "Prostate", "a\\b|c:=d\n" + "e" * 80])
def test_an_overlapping_segment_comes_back_beside_whole_zones(tmp_path, a_series, ending, name):
    twice = with_lesion(name).with_segment("Node", like(small_zones(), np.roll(LESION, 15, axis=2)))
    (path,) = write_segmentation(twice, a_series, tmp_path / f"all{ending}")
    found = read_segmentation(path, a_series)
    np.testing.assert_array_equal(labels_in(found), ZONES)
    np.testing.assert_array_equal(found.voxels(found.others[:1]), LESION)
    assert [each.author for each in found.segments] == ["automatic", "automatic", "manual", "manual"]


def test_a_label_map_keeps_its_zones_and_gets_a_file_for_each_added_segment(tmp_path, a_series):
    mask, lesion = write_segmentation(with_lesion(), a_series, tmp_path / "mask.nii.gz")
    assert lesion.name == "mask_Läsion_1.nii.gz"
    np.testing.assert_array_equal(voxels_of(read_image(mask)), ZONES)
    np.testing.assert_array_equal(voxels_of(read_image(lesion)), LESION)
    write_segmentation(with_lesion(), a_series, mask, overwrite=True)

    write_image(small_zones(), lesion)
    with pytest.raises(AtlasReplayError, match=r"Läsion_1.*someone's edits"):
        write_segmentation(with_lesion(), a_series, mask, overwrite=True)


def test_an_added_segment_reaches_contours_surfaces_and_pictures(tmp_path, a_series):
    for ending in (".rtstruct.dcm", ".obj", ".png"):
        write_segmentation(with_lesion(), a_series, tmp_path / f"all{ending}")
    structures = pydicom.dcmread(tmp_path / "all.rtstruct.dcm").StructureSetROISequence
    assert [each.ROIName for each in structures] == ["Peripheral zone", "Transition zone", "Prostate", "Läsion 1"]
    assert "o Läsion_1\n" in (tmp_path / "all.obj").read_text(encoding="utf-8")
    assert (np.array(Image.open(tmp_path / "all.png")) == (255, 0, 255)).all(axis=2).any()


@pytest.mark.parametrize("ending", MASK_ENDINGS)
def test_every_format_names_the_model(tmp_path, a_series, ending):
    (path,) = write_segmentation(segmented(small_zones()), a_series, tmp_path / f"mask{ending}")
    assert "0123456789ab" in (
        read_image(path).GetMetaData("ITK_FileNotes") if "gz" in ending else str(path.read_bytes())
    )


@pytest.mark.parametrize("ending", READABLE)
def test_measure_knows_the_zones_and_the_doubt_from_the_file_alone(tmp_path, a_series, capsys, ending):
    doubted = segmented(small_zones(), needs_review=True)
    (path,) = write_segmentation(doubted, a_series, tmp_path / f"mask{ending}")
    assert main(["measure", str(path), "--psa", "6,5", "--json"]) == main(["measure", str(path)]) == 0
    figures, _, sentence = capsys.readouterr().out.rpartition("}\n")
    expected = measure(doubted, psa=6.5).as_dict() | {"needs_review": True}
    assert json.loads(figures + "}") == pytest.approx(expected, abs=0.011)
    assert sentence.startswith("Needs review") and "peripheral zone" in sentence


def test_a_doubted_results_sentence_says_so_however_it_is_measured(a_model, a_demo):
    result = a_model.segment(a_demo[0][:, :, : a_demo[0].GetDepth() // 2 + 3], zones=True, coil="surface")
    assert result.measure(psa=6) == measure(result.mask, psa=6)
    assert result.measure().sentence().startswith("Needs review")


def test_a_foreign_mask_with_two_labels_is_measured_only_once_they_are_explained(tmp_path, capsys):
    sitk.WriteImage(small_zones(), tmp_path / "mask.nii")
    assert main(["measure", str(tmp_path / "mask.nii")]) == 1
    assert '--labels "1=peripheral,2=transition"' in capsys.readouterr().err
    assert main(["measure", str(tmp_path / "mask.nii"), "--labels", "1=PZ,2=TZ"]) == 0
    assert measure(segmented(small_zones())).sentence() in capsys.readouterr().out


@pytest.mark.parametrize(("edit", "expected"), [(False, "AUTOMATIC"), (True, "SEMIAUTOMATIC")])
def test_convert_says_whether_a_mask_was_corrected(tmp_path, a_series, edit, expected):
    (path,) = write_segmentation(segmented(small_zones()), a_series, tmp_path / "mask.nii.gz")
    if edit:
        mask = sitk.ReadImage(path)
        mask[25, 16, 4] = 0
        sitk.WriteImage(mask, path)
    outputs = ["-o", str(tmp_path / "seg.dcm"), "-o", str(tmp_path / "a.rtstruct.dcm")]
    assert main(["convert", str(path), "--scan", str(tmp_path / "series"), *outputs]) == 0
    assert {each.SegmentAlgorithmType for each in pydicom.dcmread(outputs[1]).SegmentSequence} == {expected}
    assert {each.ROIGenerationAlgorithm for each in pydicom.dcmread(outputs[3]).StructureSetROISequence} == {expected}
    assert main(["convert", str(path), "--scan", str(tmp_path / "series"), "-o", str(path), "--overwrite"]) == 1


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="needs dicom3tools")
@pytest.mark.parametrize("ending", [".dcm", ".rtstruct.dcm"])
@pytest.mark.parametrize("codes", [None, [item(CodeValue="113100", CodingSchemeDesignator="DCM", CodeMeaning="Basic")]])
def test_objects_of_a_deidentified_series_are_valid(tmp_path, ending, codes):
    tags = {"PatientIdentityRemoved": "YES", "DeidentificationMethodCodeSequence": codes}
    write_classic(small_scan(), tmp_path / "series", **tags)
    (path,) = write_segmentation(with_lesion("Lesion"), open_scan(tmp_path / "series"), tmp_path / f"all{ending}")
    report = subprocess.run(["dciodvfy", path], capture_output=True, text=True).stderr.splitlines()
    assert {"Segmentation", "RTStructureSet"} & set(report)
    assert [line for line in report if line.startswith("Error")] == []


def test_a_surface_is_smooth(tmp_path):
    z, y, x = np.ogrid[-30:30:3.0, -30:30:0.5, -30:30:0.5]
    ball = placed((x**2 + y**2 + (z - 0.7) ** 2 < 22**2).astype(np.uint8), spacing=(0.5, 0.5, 3.0))
    (path,) = write_segmentation(segmented(ball), Scan(ball), tmp_path / "ball.stl")
    facets = np.frombuffer(path.read_bytes()[84:], [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("", "<u2")])
    outward_mm = facets["corners"].mean(axis=1) - ball.TransformContinuousIndexToPhysicalPoint((60, 60, 30.7 / 3))
    radii_mm = np.linalg.norm(outward_mm, axis=1)
    tilts_degrees = np.degrees(np.arccos(((facets["normal"] * outward_mm).sum(axis=1) / radii_mm).clip(-1, 1)))
    assert np.abs(radii_mm - 22).max() < 1.5  # half a slice, which is all that the mask knows of the poles
    assert np.percentile(tilts_degrees, 95) < 15


def test_no_route_overwrites_a_scan(tmp_path, a_model, a_demo):
    write_image(a_demo[0], path := tmp_path / "t2.nii.gz")
    write_classic(a_demo[0], tmp_path / "study" / "t2")
    adc = write_classic(small_scan(), tmp_path / "study" / "adc", SeriesDescription="ADC")[0]
    adc = adc.rename(adc.with_suffix(".dcm"))
    before = path.read_bytes(), adc.read_bytes()
    bare, study = a_model.segment(read_scan(path)), a_model.segment(tmp_path / "study")
    for attempt in (
        lambda: write_result(bare, open_scan(path), path),
        lambda: write_result(bare, open_scan(path), tmp_path / "new" / ".." / path.name),
        lambda: bare.save(path, overwrite=True),
        lambda: study.save(adc, overwrite=True),
    ):
        with pytest.raises(AtlasReplayError, match="Will not overwrite the input"):
            attempt()
    assert (path.read_bytes(), adc.read_bytes()) == before


@pytest.mark.parametrize("ending", [".nii.gz", ".seg.nrrd"])
def test_a_mask_is_replaced_only_by_one_of_the_same_scan_and_a_corrected_one_never(tmp_path, ending):
    path, automatic = tmp_path / f"mask{ending}", segmented(small_zones())
    for _ in range(2):
        write_segmentation(automatic, Scan(small_scan()), path)
    with pytest.raises(AtlasReplayError, match=r"mask of another scan.*overwrite=True"):
        write_segmentation(automatic, Scan(small_scan(seed=1)), path)
    corrected = replace(automatic, segments=tuple(replace(each, author="corrected") for each in automatic.segments))
    write_segmentation(corrected, Scan(small_scan()), path)
    with pytest.raises(AtlasReplayError, match="someone's edits"):
        write_segmentation(automatic, Scan(small_scan()), path)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX resource limits")
def test_on_a_full_disk_every_format_fails_and_its_old_file_stays(tmp_path, a_demo):
    write_classic(a_demo[0], tmp_path / "series")
    code = """
import resource, sys
from pathlib import Path
from AtlasReplayLib import AtlasReplayError, Model
from AtlasReplayLib.export.endings import OUTPUT_ENDINGS
result = Model.load().segment("series")
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
for path in (Path("old" + ending) for ending in OUTPUT_ENDINGS):
    path.write_text("old")
    try:
        result.save(path, overwrite=True)
    except AtlasReplayError as error:
        print(path.read_text(), str(error).startswith("Cannot write"))
"""
    finished = run_python(code, cwd=tmp_path)
    assert (finished.returncode, finished.stdout.splitlines()) == (0, ["old True"] * len(OUTPUT_ENDINGS))
    assert len(list(tmp_path.iterdir())) == len(OUTPUT_ENDINGS) + 1
