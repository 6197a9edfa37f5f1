"""Every file is read back by a library other than the one that wrote it, and compared in patient space."""

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from library.hospital_files import OBLIQUE, ODD_NAME, small_scan, small_zones, voxels_of
from library.masks import segmented
from library.processes import run_python
from PIL import Image
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersCore import vtkCleanPolyData, vtkFeatureEdges
from vtkmodules.vtkIOGeometry import vtkOBJReader, vtkSTLReader
from vtkmodules.vtkIOImage import vtkMetaImageReader

from AtlasReplayLib import AtlasReplayError
from AtlasReplayLib.export.outputs import write_result, write_segmentation
from AtlasReplayLib.imaging.scan import Scan
from AtlasReplayLib.masks.terminology import PERIPHERAL, TRANSITION

MIRRORED = OBLIQUE @ np.array([[0, 1, 0], [1, 0, 0], [0, 0, 1]])


def written(path, direction=OBLIQUE, zones=True):
    mask = small_zones(direction)
    write_segmentation(segmented(mask if zones else mask != 0), Scan(small_scan(direction)), path)
    return path


def from_nifti(path):
    image = nibabel.load(path)
    to_lps = np.diag([-1, -1, 1]) @ image.affine[:3]
    return np.asarray(image.dataobj), to_lps[:, :3], to_lps[:, 3]


def from_nrrd(path):
    labels, header = nrrd.read(str(path))
    assert header["space"] == "left-posterior-superior"
    return labels, header["space directions"].T, header["space origin"]


def from_metaimage(path):
    reader = vtkMetaImageReader()
    reader.SetFileName(str(path))
    reader.Update()
    image = reader.GetOutput()
    labels = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions(), order="F")
    matrix = path.read_bytes().split(b"TransformMatrix =")[1].split()[:9]  # which VTK ignores
    return labels, np.array(matrix, float).reshape(3, 3).T * image.GetSpacing(), image.GetOrigin()


@pytest.mark.parametrize("direction", [OBLIQUE, MIRRORED])
@pytest.mark.parametrize(
    ("ending", "read"),
    [
        (".nii.gz", from_nifti),
        (".nii", from_nifti),
        (".nrrd", from_nrrd),
        (".seg.nrrd", from_nrrd),
        (".mha", from_metaimage),
    ],
)
def test_label_maps_put_every_voxel_in_its_place(tmp_path, ending, read, direction):
    labels, axes, origin = read(written(tmp_path / f"mask{ending}", direction))
    mask = small_zones(direction)
    np.testing.assert_array_equal(labels, voxels_of(mask).T)
    for index in ((0, 0, 0), (43, 0, 0), (0, 35, 0), (0, 0, 7)):
        np.testing.assert_allclose(axes @ index + origin, mask.TransformIndexToPhysicalPoint(index), atol=1e-3)


@pytest.mark.slicer
def test_slicer_loads_the_segments_with_their_terminology(tmp_path):
    code = """
import slicer, sys
scene = slicer.vtkMRMLScene()
node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
storage = scene.AddNewNodeByClass("vtkMRMLSegmentationStorageNode")
storage.SetFileName(sys.argv[1])
assert storage.ReadData(node)
for index in range(node.GetSegmentation().GetNumberOfSegments()):
    segment = node.GetSegmentation().GetNthSegment(index)
    print(segment.GetLabelValue(), segment.GetName(), segment.GetTerminology().split("~")[2])
"""
    assert run_python(code, written(tmp_path / "zones.seg.nrrd"), check=True).stdout.splitlines() == [
        "1 Peripheral zone SCT^279706003^Peripheral zone of the prostate",
        "2 Transition zone SCT^399384005^Transition zone of the prostate",
    ]


def read_surface(path):
    reader = vtkSTLReader() if path.suffix == ".stl" else vtkOBJReader()
    reader.SetFileName(str(path))
    reader.Update()
    return reader.GetOutput()


def signed_tetrahedra(surface):
    triangles = vtk_to_numpy(surface.GetPolys().GetConnectivityArray()).reshape(-1, 3)
    corners = vtk_to_numpy(surface.GetPoints().GetData()).astype(float)[triangles]
    return np.linalg.det(corners) / 6, corners.sum(axis=1) / 4


@pytest.mark.parametrize("direction", [OBLIQUE, MIRRORED])
@pytest.mark.parametrize("ending", [".stl", ".obj"])
def test_a_surface_is_closed_faces_outward_and_encloses_the_gland(tmp_path, ending, direction):
    surface = read_surface(written(tmp_path / f"gland{ending}", direction, zones=False))
    shape = sitk.LabelShapeStatisticsImageFilter()
    shape.Execute(small_zones(direction) != 0)
    volumes, centres = signed_tetrahedra(surface)
    assert volumes.sum() == pytest.approx(shape.GetPhysicalSize(1), rel=0.03)
    np.testing.assert_allclose(np.average(centres, axis=0, weights=volumes), shape.GetCentroid(1), atol=0.1)
    merged, open_edges = vtkCleanPolyData(), vtkFeatureEdges()
    merged.SetInputData(surface)
    open_edges.SetInputConnection(merged.GetOutputPort())
    open_edges.FeatureEdgesOff()
    open_edges.Update()
    assert open_edges.GetOutput().GetNumberOfCells() == 0


def test_a_surface_from_very_fine_pixels_keeps_volume_and_place(tmp_path):
    fine = sitk.Expand(small_zones() != 0, (3, 4, 1), sitk.sitkNearestNeighbor)
    shape = sitk.LabelShapeStatisticsImageFilter()
    shape.Execute(fine)
    write_segmentation(segmented(fine), Scan(fine), tmp_path / "gland.stl")
    volumes, centres = signed_tetrahedra(read_surface(tmp_path / "gland.stl"))
    assert volumes.sum() == pytest.approx(shape.GetPhysicalSize(1), rel=0.03)
    np.testing.assert_allclose(np.average(centres, axis=0, weights=volumes), shape.GetCentroid(1), atol=0.1)


@pytest.mark.parametrize("ending", [".stl", ".obj"])
def test_the_surfaces_of_the_zones_fill_the_gland(tmp_path, ending):
    zones, gland = (read_surface(written(tmp_path / f"{zones}{ending}", zones=zones)) for zones in (True, False))
    assert zones.GetNumberOfCells() > gland.GetNumberOfCells()
    assert signed_tetrahedra(zones)[0].sum() == pytest.approx(signed_tetrahedra(gland)[0].sum(), rel=0.03)


def test_pictures_mark_the_doubtful_slices_and_one_shows_every_slice(tmp_path):
    def is_marked(name):
        write_segmentation(segmented(small_zones(), doubtful_slices=(3,)), Scan(small_scan()), tmp_path / name)
        return (np.asarray(Image.open(tmp_path / name)) == (255, 165, 0)).all(axis=2)

    panels = is_marked("all.slices.png").reshape(2, 256, 5, 256).any(axis=(1, 3))
    assert np.flatnonzero(panels).tolist() == [2]  # the gland starts on slice 2, and the picture one before it
    assert is_marked("three.png").reshape(400, 3, 400).any(axis=(0, 2)).tolist() == [False, True, True]


def test_the_picture_is_the_same_for_any_storage_order_and_shows_both_zones(tmp_path):
    written(tmp_path / "a.png")
    scan, mask = (sitk.DICOMOrient(image, "SAR") for image in (small_scan(), small_zones()))
    write_segmentation(segmented(mask), Scan(scan), tmp_path / "b.png")
    first, second = (np.array(Image.open(tmp_path / name), int) for name in ("a.png", "b.png"))
    assert np.abs(first - second).mean() < 0.1
    for panel in np.split(first, 3, axis=1):
        assert all((panel == zone.rgb).all(axis=2).any() for zone in (PERIPHERAL, TRANSITION))
    # This transition zone lies to the patient's right and front, which an axial view shows top left.
    inner, outer = (np.argwhere((first[:, :400] == zone.rgb).all(axis=2)) for zone in (TRANSITION, PERIPHERAL))
    assert (inner.mean(axis=0) < outer.mean(axis=0) - 3).all()


@pytest.mark.parametrize("ending", [".h5", ".tfm"])
def test_the_saved_transform_carries_the_prototype_to_the_mask(tmp_path, a_model, a_demo, ending):
    scan = a_demo[0]
    result = a_model.segment(scan)
    write_result(result, Scan(scan), tmp_path / f"{ODD_NAME}{ending}")
    saved = sitk.ReadTransform(str((tmp_path / f"{ODD_NAME}{ending}").rename(tmp_path / f"plain{ending}")))
    warped = voxels_of(sitk.Resample(a_model.prototypes[result.prototype].mask, scan, saved)) >= 0.5
    mask = voxels_of(result.mask) == 1
    assert 2 * (warped & mask).sum() / (warped.sum() + mask.sum()) > 0.97


@pytest.mark.parametrize(("name", "cause"), [("mask.vtk", r"End its name in.*\.nii\.gz"), ("mask.dcm", "not DICOM")])
def test_an_output_that_cannot_be_made_is_refused(tmp_path, name, cause):
    with pytest.raises(AtlasReplayError, match=cause):
        written(tmp_path / name)
    assert not list(tmp_path.iterdir())
