import json
import subprocess
from dataclasses import replace

import highdicom
import numpy as np
import pytest
import SimpleITK as sitk
from library import spoiling
from library.hospital_files import voxels_of, write_classic
from library.masks import ball, dice_in_patient_space, like, outline_mm, segmented

from AtlasReplayLib import AtlasReplayError, compare, read_segmentation
from AtlasReplayLib.cli.main import main
from AtlasReplayLib.export.diagram import diagram_labels
from AtlasReplayLib.imaging.reading import read_image
from AtlasReplayLib.imaging.writing import write_image

LEFT_BEHIND_MM = (19, 12, -2)


@pytest.fixture(scope="module")
def a_result(a_model, a_demo):
    return a_model.segment(a_demo[0], zones=True)


def test_sectors_tile_the_gland_agree_with_the_zones_and_follow_a_correction(a_result):
    border_mm = outline_mm(a_result.mask)
    for result in (a_result, a_result.refine(np.add(border_mm[border_mm[:, 0].argmax()], (6, 0, 0)))):
        labels, names = voxels_of(result.sectors.mask), result.sectors.names
        zone_of = np.array([0, *(1 if "PZ" in name else 2 for name in names.values())])
        np.testing.assert_array_equal(zone_of[labels], voxels_of(result.mask))
        empty = [name for label, name in names.items() if label not in labels]
        assert len(names) == 38 and all("base PZ" in name for name in empty)  # the zone may end below the base


@pytest.mark.parametrize("order", ["RAS", "PIL", "SLA"])
def test_left_is_the_patients_left_in_every_storage_order(a_model, a_demo, order):
    result = a_model.segment(sitk.DICOMOrient(a_demo[0], order))
    places = {
        (12, -8, 16): "left base anterior",
        (-12, 10, 0): "right mid posterior",
        (6, 10, -17): "left apex posterior",
    }
    for lps_mm, name in places.items():
        assert result.sectors.names[result.sectors.mask[result.mask.TransformPhysicalPointToIndex(lps_mm)]] == name


@pytest.mark.parametrize(("has_zones", "count"), [(True, 38), (False, 12)])
def test_the_diagram_shows_every_sector(has_zones, count):
    assert set(np.unique(diagram_labels(has_zones, 200))) == set(range(count + 1))


def test_sectors_keep_their_voxels_when_the_scan_is_pitched(a_model, a_demo):
    assert spoiling.sectors_kept_after_a_pitch(a_model, *a_demo) >= 0.75


def test_a_lesion_on_another_grid_gets_its_known_sizes(a_demo, a_result):
    scan = a_demo[0]
    round_gland = replace(a_result, segmentation=segmented(ball(scan, (0, 0, 0), 44)))
    lesion = round_gland.describe(sitk.DICOMOrient(ball(scan, (22, 0, 1.5), 14), "IRA"))
    assert (lesion.side, lesion.level, lesion.zone) == ("left", "mid", None)
    assert lesion.diameter_mm == pytest.approx(14, abs=0.7)
    assert lesion.volume_ml == pytest.approx(np.pi / 6 * 1.4**3, rel=0.08)
    assert lesion.capsule_contact_mm == pytest.approx(16, abs=1.5)  # 14, and the 1 mm on each side that counts too
    assert round_gland.describe(ball(scan, (5, 0, 0), 14)).capsule_contact_mm == 0
    with pytest.raises(AtlasReplayError, match="outside the gland"):
        a_result.describe((45, 45, 0))


@pytest.mark.parametrize("unit", [1e-6, 1e-3, 1, 1000])
def test_adc_comes_in_one_unit_however_it_is_stored(a_demo, a_result, unit):
    lesion = ball(a_demo[0], LEFT_BEHIND_MM, 12)
    adc = like(lesion, (1400 - 650.0 * voxels_of(lesion)) * unit)
    assert a_result.describe(lesion, adc=adc).adc == 750


def test_a_real_study_gives_its_own_adc_map(a_model, real_data):
    study = real_data / "dicom" / "ProstateX-0000"
    result, reader = a_model.segment(study), sitk.ImageSeriesReader()
    adc = sitk.ReadImage(reader.GetGDCMSeriesFileNames(str(study / "7_ADC")), sitk.sitkFloat32)
    lesion = ball(result.mask, outline_mm(result.mask).mean(axis=0), 15)
    expected = voxels_of(sitk.Resample(adc, lesion))[voxels_of(lesion) > 0].mean()
    assert result.describe(lesion).adc == pytest.approx(expected, abs=2)


def test_a_follow_up_is_registered_and_another_patient_is_noticed(a_model, real_data):
    first, other = (read_image(path) for path in sorted((real_data / "cohorts" / "UCL" / "imagesTs").iterdir())[:2])
    prior = a_model.segment(first := sitk.DICOMOrient(first))
    later, gland, to_prior = spoiling.followed_up(first, prior.mask)
    change = compare(prior, a_model.segment(sitk.DICOMOrient(later, "IRA")))
    assert np.median(spoiling.misses_mm(change.transform, to_prior, gland)) <= 1
    assert dice_in_patient_space(change.carry(prior.mask), gland) > 0.95
    assert change.verdict == "ok"
    assert "fit poorly" in compare(prior, a_model.segment(other)).sentence()


def test_the_compare_command_carries_a_lesion_and_names_another_patient(tmp_path, a_demo, capsys):
    write_classic(a_demo[0], tmp_path / "prior", StudyDate="20240105")
    write_classic(sitk.DICOMOrient(a_demo[0], "RPI"), tmp_path / "now", PatientID="B")
    write_image(lesion := ball(a_demo[0], LEFT_BEHIND_MM, 12), tmp_path / "lesion.nii")
    arguments = [
        "compare",
        "prior",
        "now",
        "-o",
        "out",
        "--lesion",
        "lesion.nii",
        "--prior-psa",
        "4",
        "--psa",
        "8",
        "--json",
    ]
    arguments = [str(tmp_path / each) if each in ("prior", "now", "out", "lesion.nii") else each for each in arguments]
    assert main(arguments) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["reasons"] == ["The DICOM tags name two different patients."]
    assert (printed["prior_date"], printed["volume_change_ml"]) == ("2024-01-05", pytest.approx(0, abs=0.3))
    assert printed["psa_density_change"] == pytest.approx(4 / printed["volume_ml"], rel=0.02)
    saved = read_segmentation(tmp_path / "out" / "current.seg.nrrd")
    assert dice_in_patient_space(saved.geometry.image(saved.voxels(saved.others)), lesion) > 0.97
    assert main(arguments) == 1 and "--overwrite" in capsys.readouterr().err


def test_page_json_and_dicom_report_hold_the_same_figures(tmp_path, a_demo, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_classic(a_demo[0], tmp_path / "study", PatientName="$a_1$ <b>Müller")
    write_image(ball(a_demo[0], LEFT_BEHIND_MM, 12), "lesion.nii")
    outputs = "-o a.pdf -o a.sr.dcm -o a.seg.nrrd -o a.nii --sectors --lesion lesion.nii --pirads 4 --psa 6.5 --json"
    assert main(["segment", "study", *outputs.split()]) == 0
    printed = json.loads(capsys.readouterr().out)
    (lesion,) = printed["lesions"]

    page = subprocess.check_output(["pdftotext", "-layout", "a.pdf", "-"], encoding="utf-8")
    expected = (
        f"{printed['volume_ml']:.1f} mL",
        f"{printed['psa_density']:.3f}",
        lesion["sectors"][0],
        printed["model"][:12],
    )
    assert page.count("\f") == 1 and all(text in page for text in (*expected, "$a_1$ <b>Müller"))
    problems = subprocess.run(["dciodvfy", "a.sr.dcm"], capture_output=True, text=True).stderr
    assert "ComprehensiveSR" in problems and "Error" not in problems
    numbers = highdicom.sr.utils.find_content_items(highdicom.sr.srread("a.sr.dcm"), value_type="NUM", recursive=True)
    volumes_ml = [each.value for each in numbers if each.name.meaning == "Volume"]
    assert volumes_ml == [
        *(printed[name] for name in ("volume_ml", "peripheral_ml", "transition_ml")),
        lesion["volume_ml"],
    ]
    assert len(read_segmentation("a.seg.nrrd").others) == len(np.unique(voxels_of(read_image("a.nii")))) > 30
