"""Series as scanners, archives and anonymisers really leave them."""

import pytest
from library.hospital_files import (
    assert_same_image,
    edit_dicom,
    item,
    small_scan,
    small_zones,
    write_classic,
    write_non_image,
)
from library.masks import segmented
from pydicom import uid

from AtlasReplayLib import AtlasReplayError, ChoiceError, open_scan, read_scan, write_segmentation
from AtlasReplayLib.imaging.dicom.protocol import contrast_doubts


@pytest.mark.parametrize(
    "kind",
    [
        uid.RawDataStorage,
        uid.GrayscaleSoftcopyPresentationStateStorage,
        uid.MRSpectroscopyStorage,
        "1.3.46.670589.11.0.0.12.2",
    ],
)
def test_an_object_that_is_no_image_is_passed_over_and_never_called_damaged(tmp_path, kind):
    write_non_image(write_classic(small_scan(), tmp_path)[0], tmp_path / "XX_0001", kind)
    scan = open_scan(tmp_path)
    assert_same_image(scan.image, small_scan())
    assert scan.doubts == ()
    with pytest.raises(AtlasReplayError, match="not an image"):
        read_scan(tmp_path / "XX_0001")


PLAIN_NAMES = [
    "Ax T2 non FS", "T2 no fat sat", "T2 w/o FS", "AX T2 SANS FS", "t2_tra_ohne_FS", "T2 sin FS", "T2 nonFS", "T2 NOFS",
    "Ax T2 FRFSE", "Ax T2 FSE", "t2_tse_dixon_tra_in", "T2 FS off", "T2W_TSE", "T2 W", "T2 非压脂", "T2 to match DWI",
    "t2_tse_tra_wo_fs", "Ax T2 non-fat-suppressed", "T2 senza soppressione del grasso",
]  # fmt: skip
SUPPRESSED_NAMES = [
    "Ax T2 Fat Sat", "AxT2FS", "t2_tse_fs_tra", "T2W_SPAIR", "T2 STIR", "t2_tirm_tra", "T2 FatSat", "T2 fettgesättigt",
    "t2_tse_dixon_tra_W", "WATER: Ax T2 IDEAL", "T2 saturation de graisse", "T2 压脂", "T2 脂肪抑制",
    "T2 FS no contrast",
]  # fmt: skip


@pytest.mark.parametrize(
    ("tags", "is_suppressed"),
    [
        *(({"SeriesDescription": name}, False) for name in PLAIN_NAMES),
        *(({"SeriesDescription": name}, True) for name in SUPPRESSED_NAMES),
        ({"SeriesDescription": "T2 non FS", "ScanOptions": ["SAT1", "FS"]}, True),
        ({"ScanOptions": ["SAT_GEMS", "FC", "SP"]}, False),
        ({"ImageType": ["DERIVED", "PRIMARY", "DIXON", "WATER"]}, True),
        ({"ScanningSequence": ["SE", "IR"], "InversionTime": 200}, True),
        ({"SeriesDescription": "T2 FS", "SpectrallySelectedSuppression": "NONE"}, False),
    ],
    ids=str,
)
def test_fat_suppression_is_told_by_tags_first_and_names_second(tags, is_suppressed):
    doubts = contrast_doubts(item(**{"EchoTime": 104, "ScanningSequence": "SE"} | tags))
    assert ["fat-suppressed" in doubt for doubt in doubts] == [True] * is_suppressed


@pytest.mark.parametrize("tags", [{"ScanOptions": "FS"}, {"ImageType": ["DERIVED", "SECONDARY", "MPR"]}])
def test_the_plain_original_is_picked(tmp_path, tags):
    write_classic(small_scan(seed=1), tmp_path / "a", SeriesNumber=3, **tags)
    write_classic(small_scan(seed=0), tmp_path / "b")
    assert_same_image(read_scan(tmp_path), small_scan(seed=0))


@pytest.mark.parametrize("keywords", [["SeriesInstanceUID"], ["SeriesInstanceUID", "StudyInstanceUID"]])
def test_slices_with_uids_of_their_own_are_stacked_but_not_referred_to(tmp_path, keywords):
    for path in write_classic(small_scan(), tmp_path):
        edit_dicom(path, **{keyword: uid.generate_uid() for keyword in keywords})
    assert_same_image(read_scan(tmp_path), small_scan())
    with pytest.raises(AtlasReplayError, match="SeriesInstanceUID of their own"):
        write_segmentation(segmented(small_zones()), open_scan(tmp_path), tmp_path / "seg.dcm")


def test_slices_that_share_one_uid_are_stacked_but_not_referred_to(tmp_path):
    write_classic(small_scan(), tmp_path, SOPInstanceUID="1.2.3")
    assert_same_image(read_scan(tmp_path), small_scan())
    with pytest.raises(AtlasReplayError, match="share one SOPInstanceUID"):
        write_segmentation(segmented(small_zones()), open_scan(tmp_path), tmp_path / "seg.dcm")


def test_equal_headers_with_other_pixels_need_a_choice_and_a_copy_does_not(tmp_path):
    uids = {"SeriesInstanceUID": "1.2.3", "SOPInstanceUID": "1.2.4"}
    for name in "ab":
        write_classic(small_scan(seed=0), tmp_path / name, **uids)
    assert_same_image(read_scan(tmp_path), small_scan(seed=0))
    write_classic(small_scan(seed=1), tmp_path / "b", **uids)
    with pytest.raises(ChoiceError, match="2 axial T2") as refusal:
        read_scan(tmp_path)
    for seed, choice in enumerate(refusal.value.choices):
        assert_same_image(read_scan(tmp_path, series=choice), small_scan(seed=seed))


@pytest.mark.parametrize("lost", [slice(1, None, 2), slice(0, 2)], ids=["every second", "empty at one end"])
def test_slices_lost_without_leaving_uneven_gaps_ask_for_review(tmp_path, lost):
    for path in write_classic(small_scan(), tmp_path)[lost]:
        path.unlink() if lost.step else path.write_bytes(b"")
    (doubt,) = open_scan(tmp_path).doubts
    assert "Slices may be missing" in doubt
