"""The ADC map of a T2 scan's study."""

from contextlib import nullcontext, suppress

import SimpleITK as sitk

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.files import explained_reading
from AtlasReplayLib.imaging.archives import unpacked
from AtlasReplayLib.imaging.dicom.objects import start_of_header
from AtlasReplayLib.imaging.dicom.protocol import is_adc
from AtlasReplayLib.imaging.dicom.series import sort_into_series
from AtlasReplayLib.imaging.dicom.tags import explained_damage, text
from AtlasReplayLib.imaging.formats import files_under, is_zip
from AtlasReplayLib.imaging.reading import open_scan
from AtlasReplayLib.imaging.scan import Scan

_SAME_EXAMINATION = ("PatientID", "StudyInstanceUID", "FrameOfReferenceUID")


def adc_beside(scan: Scan) -> sitk.Image | None:
    """Return the first readable one in the folder, medium or zip file from which the scan was chosen."""
    if not (scan.dicom and (source := scan.source)):
        return None
    own = [text(scan.dicom.frames[0].header, keyword) for keyword in _SAME_EXAMINATION]
    place = unpacked(source) if is_zip(source) else nullcontext(source if source.is_dir() else source.parent)
    with explained_reading(source), place as folder:
        for series in sorted(sort_into_series(files_under(folder)).series, key=lambda each: each.number.zfill(12)):
            with suppress(AtlasReplayError), explained_damage(series.files[0]):
                header = start_of_header(series.files[0])
                if is_adc(header) and own == [text(header, keyword) for keyword in _SAME_EXAMINATION]:
                    return open_scan(series).image
    return None
