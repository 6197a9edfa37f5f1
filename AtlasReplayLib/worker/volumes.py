"""Slicer's volumes as scans, and the files behind them."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.formats import NIFTI_ENDINGS, PAIR_ENDINGS, ending_of
from AtlasReplayLib.imaging.geometry import Geometry
from AtlasReplayLib.imaging.image_files import SIGNS_OF_DAMAGE
from AtlasReplayLib.imaging.nifti import read_placement
from AtlasReplayLib.imaging.reading import open_scan
from AtlasReplayLib.imaging.scan import Scan, replace_metadata
from AtlasReplayLib.worker.messages import Message, SceneVolume

_SAME_PLACE_MM = 0.2


def to_volume(image: sitk.Image, source: Message | None = None) -> SceneVolume:
    metadata = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    return SceneVolume(sitk.GetArrayFromImage(image), Geometry.of(image), metadata, source)


def to_scan(volume: SceneVolume) -> Scan:
    """Return the volume with what the library's reader would have noted, also where Slicer loaded it."""
    image = volume.geometry.image(volume.voxels)
    replace_metadata(image, _stored_placement(volume) | dict(volume.metadata))
    files = tuple(Path(name) for name in (volume.storage_file, (volume.source or {}).get("path")) if name)
    if volume.database_file:
        from AtlasReplayLib.imaging.dicom.protocol import coil_of, contrast_doubts
        from AtlasReplayLib.imaging.dicom.tags import explained_damage, read_header

        # The volume is still good when its files have left the database's folder.
        with suppress(OSError, AtlasReplayError), explained_damage(Path(volume.database_file)):
            header = read_header(Path(volume.database_file))
            return Scan(image, files, None, coil_of(header), tuple(contrast_doubts(header)))
    return Scan(image, files)


def _stored_placement(volume: SceneVolume) -> dict[str, str]:
    """Slicer drops a NIfTI file's header, which a mask needs if it is to overlay the file in other programs."""
    if volume.storage_file and ending_of(Path(volume.storage_file), (*NIFTI_ENDINGS, *PAIR_ENDINGS)):
        with suppress(OSError, *SIGNS_OF_DAMAGE):
            return read_placement(Path(volume.storage_file)).metadata()
    return {}


def read_volume(source: Message) -> SceneVolume:
    """Put a scan where Slicer's own reader would, as exported segmentations are, unless that distorts it."""
    scan = open_source(source)
    if (disputed := scan.disputed_placement) and not disputed.doubts():
        disputed.by_itk.place(scan.image)
    return to_volume(scan.image, source)


def open_source(source: Message) -> Scan:
    return open_scan(source["path"], series=source.get("series"), channel=source.get("channel"))


def to_dicom_scan(volume: SceneVolume) -> Scan:
    """Read the volume's series again. Slicer may order its axes differently, but it must still be in its place."""
    source = volume.source or ({"path": volume.database_file} if volume.database_file else None)
    if source is None or (scan := open_source(source)).dicom is None:
        return to_scan(volume)
    distances_mm = np.linalg.norm(volume.geometry.corners_mm[:, None] - scan.geometry.corners_mm, axis=2)
    if distances_mm.min(axis=1).max() > _SAME_PLACE_MM:
        raise AtlasReplayError(
            "The volume was moved or resampled since it was loaded from DICOM, so a DICOM object would not match "
            "its source images. Load the series again, or write .seg.nrrd or .nii.gz."
        )
    return scan
