"""Synthetic images, and the files that scanners and archives would make of them."""

import numpy as np
import pydicom
import SimpleITK as sitk
from hypothesis import settings
from hypothesis import strategies as st
from pydicom.dataset import FileMetaDataset
from pydicom.uid import EnhancedMRImageStorage, ExplicitVRLittleEndian, MRImageStorage, RawDataStorage, generate_uid
from scipy.spatial.transform import Rotation

ODD_NAME = "Müller 前列腺 100%d"
OBLIQUE = Rotation.from_euler("xyz", (18, -4, 7), degrees=True).as_matrix()
SAGITTAL = np.array([[0, 0, -1], [1, 0, 0], [0, -1, 0]], float)
STORAGE_ORDERS = st.sampled_from(["LPS", "RAS", "LPI", "RPS", "PIL", "ASR", "SLA", "IRP", "LIP"])
ROTATIONS = st.tuples(*[st.floats(-180, 180)] * 3).map(
    lambda a: Rotation.from_euler("xyz", a, degrees=True).as_matrix()
)
quickly = settings(max_examples=10, deadline=None, derandomize=True, database=None)


def placed(voxels, direction=OBLIQUE, spacing=(0.6, 0.8, 3.0)):
    image = sitk.GetImageFromArray(voxels)
    image.SetSpacing(spacing)
    image.SetOrigin((-31.5, 12.25, 40.0))
    image.SetDirection(direction.ravel().tolist())
    return image


def small_scan(direction=OBLIQUE, seed=0):
    return placed(np.random.default_rng(seed).integers(0, 1000, (8, 36, 44), dtype=np.uint16), direction)


def small_zones(direction=OBLIQUE):
    """A lopsided mask on the grid of `small_scan`: label 2 is wholly inside label 1 on some slices."""
    k, j, i = np.ogrid[:8, :36, :44]
    labels = (((i - 25) / 15) ** 2 + ((j - 16) / 12) ** 2 + ((k - 4) / 3) ** 2 < 1).astype(np.uint8)
    labels[((i - 22) / 6) ** 2 + ((j - 13) / 5) ** 2 + ((k - 4.5) / 2) ** 2 < 1] = 2
    return placed(labels, direction)


def voxels_of(image):
    return sitk.GetArrayFromImage(image)


def assert_same_image(actual, expected):
    np.testing.assert_array_equal(voxels_of(actual), voxels_of(expected))
    for geometry in ("GetOrigin", "GetSpacing", "GetDirection"):
        np.testing.assert_allclose(getattr(actual, geometry)(), getattr(expected, geometry)(), atol=1e-3)


def item(**values):
    dataset = pydicom.Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset


def write_classic(image, folder, **tags):
    """Write a file a slice, named against their order, and return the paths by slice. A tag of None is left out."""
    common = _series_tags(image) | {"SOPClassUID": MRImageStorage, "EchoTime": 104, **_plane(image), **_measures(image)}
    paths = [folder / f"IM{(index * 7919) % 1009}" for index in range(image.GetDepth())]
    for index, (path, pixels) in enumerate(zip(paths, voxels_of(image), strict=True)):
        own = {"InstanceNumber": len(paths) - index, **_position(image, index), "PixelData": _bytes_of(pixels)}
        _save(common | own | tags, path)
    return paths


def write_enhanced(image, path, **tags):
    """Write one multi-frame file whose frames are out of order, and return the slice of each frame."""
    order = np.random.default_rng(0).permutation(image.GetDepth()).tolist()
    shared = item(
        PlaneOrientationSequence=[item(**_plane(image))],
        PixelMeasuresSequence=[item(**_measures(image))],
        MREchoSequence=[item(EffectiveEchoTime=104.0)],
        MRReceiveCoilSequence=[item(ReceiveCoilName="Body 18")],
    )
    own = {
        "SOPClassUID": EnhancedMRImageStorage,
        "NumberOfFrames": len(order),
        "SharedFunctionalGroupsSequence": [shared],
        "PerFrameFunctionalGroupsSequence": [item(PlanePositionSequence=[item(**_position(image, k))]) for k in order],
        "PixelData": _bytes_of(voxels_of(image)[order]),
    }
    _save(_series_tags(image) | own | tags, path)
    return order


def edit_dicom(path, target=None, **tags):
    dataset = pydicom.dcmread(path)
    dataset.update(item(**tags))
    dataset.save_as(target or path)


def write_non_image(image_path, target, kind=RawDataStorage, **tags):
    """Write what Philips puts beside a series: its tags, even Rows and Columns, but no place and no pixels."""
    dataset = pydicom.dcmread(image_path, stop_before_pixels=True)
    del dataset.ImagePositionPatient, dataset.ImageOrientationPatient, dataset.PixelSpacing
    _save({each.keyword: each.value for each in dataset} | {"SOPClassUID": kind} | tags, target)


def _series_tags(image):
    return {
        "SpecificCharacterSet": "ISO_IR 100",
        "Modality": "MR",
        "PatientName": "Prüfling^Phantom",
        "PatientID": "PHANTOM-0815",
        "StudyInstanceUID": "1.2.826.0.1.3680043.8.498.1",
        "FrameOfReferenceUID": "1.2.826.0.1.3680043.8.498.2",
        "SeriesInstanceUID": generate_uid(),
        "SeriesNumber": 4,
        "SeriesDescription": "t2_tse_tra",
        "Columns": image.GetWidth(),
        "Rows": image.GetHeight(),
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": 0,
    }


def _plane(image):
    return {"ImageOrientationPatient": _decimals(np.reshape(image.GetDirection(), (3, 3)).T[:2].ravel())}


def _measures(image):
    # The slices have gaps on purpose: only positions tell how far apart they are.
    thickness_mm = round(0.8 * image.GetSpacing()[2], 3)
    return {"PixelSpacing": _decimals(image.GetSpacing()[1::-1]), "SliceThickness": thickness_mm}


def _position(image, index):
    return {"ImagePositionPatient": _decimals(image.TransformIndexToPhysicalPoint((0, 0, index)))}


def _decimals(values):
    return [f"{value:.7f}" for value in values]


def _bytes_of(pixels):
    return pixels.astype("<u2").tobytes()


def _save(tags, path):
    tags = {"SOPInstanceUID": generate_uid()} | tags
    meta = FileMetaDataset()
    meta.TransferSyntaxUID = ExplicitVRLittleEndian
    present = item(**{keyword: value for keyword, value in tags.items() if value is not None})
    path.parent.mkdir(parents=True, exist_ok=True)
    pydicom.FileDataset("", present, preamble=bytes(128), file_meta=meta, is_implicit_VR=False).save_as(path)
