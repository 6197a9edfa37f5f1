"""Which files make which case, in folders as hospitals and public data sets arrange them."""

import csv
import shutil

import numpy as np
import pytest
import SimpleITK as sitk
from library.hospital_files import SAGITTAL, small_scan, small_zones, voxels_of, write_classic
from library.masks import labels_in, like, segmented
from pydicom.uid import generate_uid

from AtlasReplayLib import AtlasReplayError, Scan, open_scan, read_segmentation, run_batch, write_segmentation
from AtlasReplayLib.atlas.synthetic import synthetic_scan
from AtlasReplayLib.imaging.writing import write_image
from AtlasReplayLib.learning.cohort.layouts import open_cohort

ZONES = voxels_of(small_zones())
CASES = ("001", "002")


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def write_study(folder, seed, **tags):
    tags = {"StudyInstanceUID": f"1.2.3.{seed}", "FrameOfReferenceUID": f"1.2.4.{seed}"} | tags
    write_classic(small_scan(seed=seed), folder, **tags)
    return open_scan(folder)


def assert_cases_load(path, labels=ZONES):
    cohort = open_cohort(path)
    assert len(cohort.entries) == len(CASES)
    for seed, entry in enumerate(cohort.entries):
        labelled = cohort.load(entry)
        np.testing.assert_array_equal(voxels_of(labelled.scan.image), voxels_of(small_scan(seed=seed)))
        np.testing.assert_array_equal(labels_in(labelled.truth), labels)


@pytest.mark.parametrize(
    ("scan", "mask", "others"),
    [
        ("#/t2.nii.gz", "#/t2_anatomy.nii.gz", ""),
        (
            "train/#/t2.nii.gz",
            "train/#/t2_anatomy_reader1.nii.gz",
            "train/#/adc.nii.gz train/#/empty.nii.gz train/#/t2_tumor_reader1.nii.gz train/#/adc_tumor_reader1.nii.gz",
        ),
        ("#/T2.nrrd", "#/Segmentation.seg.nrrd", "#/DWI_b1400.nrrd #/T2_sag.nrrd #/notes.txt"),
        ("#/5_t2_tse_tra.nii", "#/prostate.nii", "#/7_ep2d_diff.nii #/3_t2_tse_cor.nii #/lesion_mask.nii"),
        ("#/prostate_t2.nii", "#/prostate.nii", ""),
        ("P#/P#_T2W.mha", "P#/P#_WholeGland.mha", "P#/P#_ADC.mha P#/P#_PZ_mask.mha"),
        ("#/image.nii", "#/mask_v2.nii", ""),
        ("#/anat/t2.nii", "#/anat/roi.nii", ""),
        ("#/images/t2.nii", "#/labels/drawn.nii", ""),
        ("images/#/t2.nii", "labels/#/prostate.nii", "images/#/adc.nii"),
        ("images/7#/7#_1#_t2w.mha", "labels/7#_1#.nii.gz", "images/7#/7#_1#_adc.mha images/7#/7#_1#_hbv.mha"),
        ("site/p#.nii", "site/p#_mask.nii", "site/p#_adc.nii site/p#_lesion_2.nii"),
        ("prostate_#.nii", "prostate_#_seg.nii", ""),
        ("cancer_#.nii", "cancer_#_mask.nii", "backup.zip"),
        ("p_v#.nii", "p_v#_mask.nii", ""),
        ("p#.hdr", "p#_mask.hdr", "p#.img p#_mask.img"),
    ],
)
def test_each_case_gets_its_t2_and_its_glands_mask(tmp_path, scan, mask, others):
    touch(tmp_path, *(name.replace("#", case) for case in CASES for name in (scan, mask, *others.split())))
    expected = [tuple((tmp_path / name.replace("#", case),) for name in (scan, mask)) for case in CASES]
    entries = open_cohort(tmp_path).entries
    assert [(entry.scans, entry.masks) for entry in entries] == expected
    assert all(case in entry.name for case, entry in zip(CASES, entries, strict=True))


@pytest.mark.parametrize(
    ("files", "problems"),
    [
        ("A/t2.nii B/t2.nii B/mask.nii C/t2.nii", ["A has no mask", "C has no mask"]),
        ("A/t2.nii A/mask_reader1.nii A/mask_reader2.nii", ["A has 2 masks"]),
        ("A/t2.nii A/t2_lesion_mask.nii", ["A has no mask. Passed over as other sequences or structures: t2_lesion"]),
        ("A/adc.nii A/mask.nii", ["A has no scan"]),
        ("A/t2.nii A/t2_drawn.nii", ["A/t2_drawn has no mask"]),
        ("site/p1.nii site/p2_mask.nii", ["site/p1 has no mask", "site/p2_mask has no scan"]),
    ],
)
def test_every_case_whose_files_are_unclear_is_named(tmp_path, files, problems):
    touch(tmp_path, *files.split())
    with pytest.raises(AtlasReplayError) as refusal:
        open_cohort(tmp_path, for_testing=True)
    assert [problem for problem in problems if f"\n- {problem}" not in str(refusal.value)] == []


@pytest.mark.parametrize(
    ("scan", "mask"),
    [("#/t2.nii", "#/mask.nii.gz"), ("p#.nrrd", "p#_mask.nrrd"), ("imagesTr/#_0000.mha", "labelsTr/#.mha")],
)
def test_the_files_of_added_segments_are_not_taken_for_masks(tmp_path, scan, mask):
    added = segmented(small_zones()).with_segment("Segment 2", small_zones() == 2)
    for seed, case in enumerate(CASES):
        write_image(small_scan(seed=seed), tmp_path / scan.replace("#", case))
        _, beside = write_segmentation(added, Scan(small_scan(seed=seed)), tmp_path / mask.replace("#", case))
    assert_cases_load(tmp_path)
    with pytest.raises(AtlasReplayError, match="holds an added segment"):
        read_segmentation(beside)


@pytest.mark.parametrize(
    ("series", "mask"),
    [
        ("#", "#/RS.rtstruct.dcm"),
        ("#/study/4-t2", "#/study/300-Segmentation/1-1.dcm"),
        ("mr/#", "exported/9#9.rtstruct.dcm"),
        ("#/dicom", "#/prostate.nii.gz"),
        ("images/#", "masks/#.nrrd"),
    ],
)
def test_dicom_scans_need_no_list(tmp_path, series, mask):
    for seed, case in enumerate(CASES):
        scan = write_study(folder := tmp_path / series.replace("#", case), seed)
        write_classic(small_scan(SAGITTAL), folder / "3", StudyInstanceUID=f"1.2.3.{seed}")
        write_segmentation(segmented(small_zones()), scan, tmp_path / mask.replace("#", case))
    assert_cases_load(tmp_path)


def test_a_converted_copy_is_no_case_and_a_second_mask_is_named(tmp_path):
    for seed, case in enumerate(CASES):
        scan = write_study(tmp_path / case / "dicom", seed)
        write_segmentation(segmented(small_zones()), scan, tmp_path / case / "gland.dcm")
    write_image(small_scan(), tmp_path / "001" / "t2.nii")
    assert_cases_load(tmp_path)
    write_image(small_zones(), tmp_path / "002" / "mask.nii")
    with pytest.raises(AtlasReplayError, match="has 2 masks"):
        open_cohort(tmp_path, for_testing=True)


def test_a_zipped_study_is_a_cases_scan(tmp_path):
    for seed, case in enumerate(CASES):
        scan = write_study(tmp_path / "source" / case, seed)
        write_segmentation(segmented(small_zones()), scan, tmp_path / "cohort" / f"{case}_mask.nii")
        shutil.make_archive(tmp_path / "cohort" / case, "zip", tmp_path / "source" / case)
    assert_cases_load(tmp_path / "cohort")


def test_of_a_repeated_t2_the_one_that_was_drawn_on_is_taken_and_an_unlabelled_study_is_named(tmp_path):
    for seed, case in enumerate(CASES):
        scan = write_study(tmp_path / case / "b", seed, SeriesNumber=5)
        write_study(tmp_path / case / "a", 9, StudyInstanceUID=f"1.2.3.{seed}")
        write_segmentation(segmented(small_zones()), scan, tmp_path / case / "gland.dcm")
    assert_cases_load(tmp_path)
    (tmp_path / "list.csv").write_text("scan,mask,series\n001,001/gland.dcm,5\n002,002/gland.dcm,5\n")
    assert_cases_load(tmp_path / "list.csv")
    write_study(tmp_path / "003", 3, StudyInstanceUID=generate_uid())
    with pytest.raises(AtlasReplayError, match=r"yet:\n- 003 has no mask. Add it, or leave the case out.$"):
        open_cohort(tmp_path, for_testing=True)


@pytest.fixture(scope="module")
def a_finished_batch(tmp_path_factory, a_model):
    """A DICOM study, a 4D file whose name a spreadsheet would run, and a file that fails."""
    root = tmp_path_factory.mktemp("batch")
    scans = [synthetic_scan(a_model.prototypes["RUNMC-surface"], seed=seed)[0] for seed in (1, 2)]
    write_classic(scans[0], root / "in" / "study" / "t2")
    sitk.WriteImage(sitk.JoinSeries([scans[1], scans[1] * 0]), root / "in" / "=4d.nii")
    (root / "in" / "broken.nii").write_text("not an image")
    rows = run_batch(root / "in", root / "out", model=a_model, prototype="RUNMC-surface", zones=True, channel=0)
    assert sorted(row.verdict == "failed" for row in rows) == [False, False, True]
    return root


@pytest.mark.parametrize("given", ["out", "out/results.csv"])
def test_a_batch_with_corrected_masks_is_a_cohort_also_after_a_move(a_finished_batch, tmp_path, given):
    shutil.copytree(a_finished_batch, tmp_path, dirs_exist_ok=True)
    corrected = []
    for path in sorted((tmp_path / "out" / "masks").rglob("*.nii.gz")):
        corrected.append(np.roll(voxels_of(mask := sitk.ReadImage(path)), 2, axis=2))
        sitk.WriteImage(like(mask, corrected[-1]), path)
    away = (a_finished_batch / "in").rename(a_finished_batch / "away")
    try:
        cohort = open_cohort(tmp_path / given)
    finally:
        away.rename(a_finished_batch / "in")
    assert cohort.coil == "surface"
    for entry, labels in zip(cohort.entries, corrected, strict=True):
        np.testing.assert_array_equal(labels_in(cohort.load(entry).truth), labels)


def test_a_batchs_mask_is_never_paired_with_another_scan_of_the_same_name(a_finished_batch):
    scan = a_finished_batch / "in" / "=4d.nii"
    content = scan.read_bytes()
    sitk.WriteImage(small_scan(), scan)
    try:
        with pytest.raises(AtlasReplayError, match=r"=4d.nii has changed since the batch"):
            open_cohort(a_finished_batch / "out", for_testing=True)
    finally:
        scan.write_bytes(content)


def test_a_batch_of_release_0_2_is_a_cohort_while_its_scans_lie_nearby(real_data, tmp_path):
    shutil.copytree(real_data.parent / "released" / "0.2.0" / "batch", tmp_path / "batch")
    with pytest.raises(AtlasReplayError, match=r"synthetic-scan.nii.gz was not found"):
        open_cohort(tmp_path / "batch", for_testing=True)
    shutil.copytree(real_data.parent / "released" / "0.2.0" / "scans", tmp_path / "scans")
    cohort = open_cohort(tmp_path / "batch")
    truth = cohort.load(cohort.entries[0]).truth
    (row,) = csv.DictReader((tmp_path / "batch" / "results.csv").read_text("utf-8-sig").splitlines())
    assert truth.volume_ml(truth.gland) == pytest.approx(float(row["volume_ml"]), abs=0.05)
