import json
import shutil

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from library.hospital_files import STORAGE_ORDERS, quickly, small_scan, small_zones, voxels_of, write_classic
from library.masks import PATIENT, labels_in, like, segmented, write_cohort

from AtlasReplayLib import AtlasReplayError, Scan, read_segmentation
from AtlasReplayLib.export.outputs import write_segmentation
from AtlasReplayLib.imaging.reading import open_scan, read_image
from AtlasReplayLib.imaging.writing import write_image
from AtlasReplayLib.learning.cohort.checking import checked
from AtlasReplayLib.learning.cohort.layouts import open_cohort
from AtlasReplayLib.masks.meanings import Part, parts_of
from AtlasReplayLib.spec import DEFAULT_SPEC

ZONES = voxels_of(small_zones())
SWAPPED = np.array([0, 2, 1], np.uint8)[ZONES]


def save(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(image, str(path))


def only_labels(path, **options):
    cohort = open_cohort(path, **options)
    (entry,) = cohort.entries
    labelled = cohort.load(entry)
    np.testing.assert_array_equal(voxels_of(labelled.scan.image), voxels_of(small_scan()))
    return labels_in(labelled.truth)


def test_nnunet_takes_the_t2_channel_and_the_described_zone_numbers(tmp_path):
    save(small_scan(seed=1), tmp_path / "imagesTr/a_0000.nii.gz")
    save(small_scan(), tmp_path / "imagesTr/a_0001.nii.gz")
    save(small_zones(), tmp_path / "labelsTr/a.nii.gz")
    description = {"channel_names": {"0": "ADC", "1": "T2W"}, "labels": {"background": 0, "TZ": 1, "PZ": 2}}
    (tmp_path / "dataset.json").write_text(json.dumps(description), encoding="utf-8-sig")
    np.testing.assert_array_equal(only_labels(tmp_path), SWAPPED)


def test_decathlon_takes_the_t2_volume_of_a_4d_file(tmp_path):
    save(sitk.JoinSeries([small_scan(), small_scan(seed=1)]), tmp_path / "imagesTr/prostate_0001.nii.gz")
    save(small_zones(), tmp_path / "labelsTr/prostate_0001.nii.gz")
    (tmp_path / "imagesTr/._prostate_0001.nii.gz").write_bytes(b"left by macOS")
    description = {"modality": {"0": "T2", "1": "ADC"}, "labels": {"0": "background", "1": "PZ", "2": "TZ"}}
    (tmp_path / "dataset.json").write_text(json.dumps(description))
    np.testing.assert_array_equal(only_labels(tmp_path), ZONES)


@pytest.mark.parametrize(
    ("scan", "mask"),
    [
        ("Case01.mhd", "Case01_segmentation.mhd"),
        ("p1_T2.nii.gz", "P1-Mask.nii"),
        ("images/p1.nrrd", "masks/p1.nrrd"),
        ("p1/t2.nii.gz", "p1/label.mha"),
        ("p1.nrrd", "p1.seg.nrrd"),
    ],
)
def test_pairs_are_found_and_a_mask_of_255_is_the_gland(tmp_path, scan, mask):
    save(small_scan(), tmp_path / scan)
    save((small_zones() > 0) * 255, tmp_path / mask)
    np.testing.assert_array_equal(only_labels(tmp_path), ZONES > 0)


def test_undescribed_zone_numbers_are_never_guessed(tmp_path):
    save(small_scan(), tmp_path / "a.nii")
    save(small_zones(), tmp_path / "a_mask.nii")
    with pytest.raises(AtlasReplayError, match=r"labels 1, 2 is not known.*labels="):
        only_labels(tmp_path)
    np.testing.assert_array_equal(only_labels(tmp_path, labels="1 = Transition zone; PZ=2"), SWAPPED)
    np.testing.assert_array_equal(only_labels(tmp_path, labels="1=gland,2=gland"), ZONES > 0)


@pytest.mark.parametrize("mask", ["a.seg.nrrd", "a.dcm"])
def test_a_typed_list_of_dicom_scans_with_named_segments(tmp_path, mask):
    write_classic(small_scan(), tmp_path / "series")
    write_segmentation(segmented(small_zones()), open_scan(tmp_path / "series"), tmp_path / mask)
    (tmp_path / "list.csv").write_text(f"Our cohort\n\nT2 file;Segmentation;Coil type\nseries;{mask};Endorectal\n;;\n")
    np.testing.assert_array_equal(only_labels(tmp_path / "list.csv"), ZONES)
    assert open_cohort(tmp_path / "list.csv").coil == "endorectal"


@quickly
@given(order=STORAGE_ORDERS)
def test_a_mask_on_another_grid_lands_in_the_same_place(tmp_path_factory, order):
    path = tmp_path_factory.mktemp("mask") / "mask.seg.nrrd"
    finer = sitk.DICOMOrient(sitk.Expand(small_zones()[5:, 2:, 1:], [2, 2, 1], sitk.sitkNearestNeighbor), order)
    write_segmentation(segmented(finer), Scan(finer), path)
    found = read_segmentation(path, Scan(small_scan()))
    assert found.has_zones
    np.testing.assert_array_equal(labels_in(found), ZONES)


def test_a_real_dicom_seg_gives_its_whole_gland(real_data):
    folder = real_data / "dicom" / "QIN-PROSTATE-001"
    found = read_segmentation(next((folder / "seg").iterdir()), open_scan(folder / "ADC"))
    assert found.has_zones
    assert 10 < found.volume_ml(found.gland) < 60


@pytest.mark.parametrize(
    ("names", "parts"),
    [
        (["Segment_1"], [Part.GLAND]),
        (["WholeGland", "Prostate lesion"], [Part.GLAND, Part.OUTSIDE]),
        (["central gland", "peripheral_zone", "Seminal vesicles"], [Part.TRANSITION, Part.PERIPHERAL, Part.OUTSIDE]),
    ],
)
def test_segment_names_are_understood(names, parts):
    assert parts_of([(str(number), name) for number, name in enumerate(names, 1)], {}) == parts


@pytest.mark.parametrize("names", [["Lesion"], ["Segment_1", "Segment_2"]])
def test_unclear_segment_names_are_refused(names):
    with pytest.raises(AtlasReplayError, match="not known"):
        parts_of([(str(number), name) for number, name in enumerate(names, 1)], {})


def test_every_problem_of_a_cohort_is_listed_by_case(tmp_path, a_model):
    folder = write_cohort(tmp_path, a_model.prototypes["UCL-surface"], 6)
    scans, masks = (sorted((folder / kind).iterdir()) for kind in ("imagesTr", "labelsTr"))
    masks[0].unlink()
    write_image(like(mask := read_image(masks[1]), voxels_of(mask) * 0), masks[1])
    misplaced = read_image(masks[2])
    misplaced.SetOrigin((0, 0, 0))
    write_image(misplaced, masks[2])
    write_image(sitk.DICOMOrient(read_image(scans[3]) * 2, "RAS"), scans[4])
    shutil.copy(masks[3], masks[4])
    scans[5].write_bytes(scans[5].read_bytes()[:5000])
    with pytest.raises(AtlasReplayError) as refusal:
        checked(open_cohort(folder), DEFAULT_SPEC, fewest_cases=7)
    lines = str(refusal.value).splitlines()[1:]
    expected = [("-0", "no mask"), ("-1", "empty"), ("-2", "outside"), ("-5", "truncated"), ("-4", "same scan")]
    for line, (case, problem) in zip(lines[:-1], expected, strict=True):
        assert PATIENT + case in line
        assert problem in line
    assert "at least 7" in lines[-1]
