"""Which volumes show the same patient, and which of them is the axial T2."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplaySlicer.scene.volumes import Node, fileInDicomDatabase, ijkToRas

_THICK_SLICE_RATIO = 2


def sameStudy(first: Node, second: Node) -> bool:
    """Only DICOM tags can vouch for two volumes, so two image files count as two patients."""
    return first is second or (_studyOf(first) is not None and _studyOf(first) == _studyOf(second))


def couldBeAxialT2(volume: Node) -> bool:
    from AtlasReplayLib.imaging.dicom import protocol

    if (header := _headerOf(volume)) is not None:
        return protocol.could_be_axial_t2(header)
    spacingMm = np.array(volume.GetSpacing())
    hasSlices = spacingMm.max() > _THICK_SLICE_RATIO * spacingMm.min()
    isAxial = not hasSlices or np.abs(ijkToRas(volume)[:3, spacingMm.argmax()]).argmax() == 2
    return bool(isAxial) and protocol.could_name_t2(volume.GetName())


def adcOfStudy(volume: Node) -> Node:
    """Return the ADC map among the volumes that Slicer has loaded of this one's study."""
    from AtlasReplayLib.imaging.dicom import protocol

    scans = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    mates = (each for each in scans if each is not volume and sameStudy(each, volume))
    return next((each for each in mates if protocol.is_adc(_headerOf(each))), None)


def _studyOf(volume: Node) -> tuple[str, str] | None:
    header = _headerOf(volume)
    return (header.get("PatientID"), header.StudyInstanceUID) if header and header.get("StudyInstanceUID") else None


def _headerOf(volume: Node) -> Any:
    file = fileInDicomDatabase(volume)
    return _readHeader(file) if file else None


@lru_cache(maxsize=64)
def _readHeader(file: str) -> Any:
    from AtlasReplayLib.imaging.dicom.tags import read_header

    # The volume is still good when its files have left the database's folder.
    with suppress(OSError, AtlasReplayError):
        return read_header(Path(file))
    return None
