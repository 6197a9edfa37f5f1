"""What DICOM tags say about how a series was acquired."""

import re

import numpy as np
import pydicom

from AtlasReplayLib.imaging.dicom.fat_suppression import is_fat_suppressed
from AtlasReplayLib.imaging.dicom.tags import echo_time_ms, frame_count, frame_value, image_type, text

_SHORTEST_T2_ECHO_MS = 60
_CONTRAST_TAGS = ("ImageType", "ScanningSequence", "AcquisitionContrast")
_DIFFUSION_WORDS = {"adc", "eadc", "dadc", "dwi", "diff", "diffusion", "trace", "tracew", "ep"}
_LOCALISER_WORDS = {"loc", "localizer", "localiser", "localizador", "locator", "scout", "survey", "scanogram"}
_SIEMENS_COIL_TAG = 0x0051100F
_ENDORECTAL_COIL = re.compile(r"endo|rect|e[-_ ]?coil|(?<![a-z])(atd|erc?(?![a-z]))")
_SURFACE_COIL = re.compile(r"body|torso|cardiac|pelvi|spine|anterior|posterior|flex")
# Siemens lists elements, as in "BO1,2;SP5". One that is not a body, spine or flex element could be endorectal.
_SIEMENS_SURFACE_ELEMENTS = re.compile(r"(\w:)?((bo|sp|fl|fs|b|s)[\d,-]*;?)+")


def contrast_doubts(header: pydicom.Dataset) -> list[str]:
    """Return a reason for review where the tags say that this is not the kind of image the model knows."""
    words = _protocol_words(header)
    modality, echo_ms = text(header, "Modality"), _longest_echo_ms(header)
    if modality not in ("MR", ""):
        kind = f"a {modality} image"
    elif _is_diffusion(header):
        kind = "a diffusion image or ADC map"
    elif 0 < echo_ms < _SHORTEST_T2_ECHO_MS:
        kind = f"a short-echo image such as T1 (echo time {echo_ms:g} ms)"
    elif "t1" in words and "t2" not in words and not echo_ms:
        kind = "a T1 image"
    elif is_fat_suppressed(header):
        kind = "a fat-suppressed image"
    else:
        return []
    return [f"The DICOM tags describe {kind}, and the model knows only plain T2 MRI."]


def could_be_axial_t2(header: pydicom.Dataset) -> bool:
    """Tags that an anonymiser emptied do not count against a series."""
    return (
        plane_of(header) == "axial" and not contrast_doubts(header) and not _protocol_words(header) & _LOCALISER_WORDS
    )


def is_adc(header: pydicom.Dataset) -> bool:
    """An exponential ADC map holds another quantity."""
    words = _words(header, "ImageType", "SeriesDescription")
    return bool(words & {"adc", "dadc", "apparent"}) and not words & {"eadc", "exp", "exponential"}


def is_derived(header: pydicom.Dataset) -> bool:
    return bool(image_type(header) & {"DERIVED", "SECONDARY", "MPR", "REFORMATTED"})


def could_name_t2(name: str) -> bool:
    """Judge a volume without tags by its name, which converters take from the series' description."""
    header = pydicom.Dataset()
    header.add(pydicom.DataElement("SeriesDescription", "UT", name))
    return not contrast_doubts(header) and not _protocol_words(header) & _LOCALISER_WORDS


def plane_of(header: pydicom.Dataset) -> str:
    orientation = frame_value(header, frame_count(header) // 2, "PlaneOrientationSequence", "ImageOrientationPatient")
    if orientation is None:
        return "no plane"
    normal = np.cross(*np.array(orientation, float).reshape(2, 3))
    return ("sagittal", "coronal", "axial")[int(np.abs(normal).argmax())]


def coil_of(header: pydicom.Dataset) -> str | None:
    """Return "endorectal" or "surface", or None where the tags name no coil that we know."""
    name = str(frame_value(header, 0, "MRReceiveCoilSequence", "ReceiveCoilName") or "").lower()
    elements = _siemens_coil_elements(header)
    if _ENDORECTAL_COIL.search(f"{name} {elements}"):
        return "endorectal"
    is_surface = _SIEMENS_SURFACE_ELEMENTS.fullmatch(elements) if elements else _SURFACE_COIL.search(name)
    return "surface" if is_surface else None


def _siemens_coil_elements(header: pydicom.Dataset) -> str:
    if "siemens" not in text(header, "Manufacturer").lower() or _SIEMENS_COIL_TAG not in header:
        return ""
    value = header[_SIEMENS_COIL_TAG].value or ""
    return (value.decode("latin-1") if isinstance(value, bytes) else str(value)).strip(" \x00").lower()


def _is_diffusion(header: pydicom.Dataset) -> bool:
    tagged, named = _words(header, *_CONTRAST_TAGS), _words(header, "SeriesDescription")
    if tagged & _DIFFUSION_WORDS or float(frame_value(header, 0, "MRDiffusionSequence", "DiffusionBValue") or 0) > 0:
        return True
    # As in "T2 to match DWI". A spin echo that is not echo-planar overrules the name.
    return bool(named & _DIFFUSION_WORDS) and not ("se" in tagged and "t2" in named)


def _protocol_words(header: pydicom.Dataset) -> set[str]:
    return _words(header, "SeriesDescription", *_CONTRAST_TAGS)


def _words(header: pydicom.Dataset, *keywords: str) -> set[str]:
    return set(re.findall(r"t[12]|[a-z]+", " ".join(text(header, keyword) for keyword in keywords).lower()))


def _longest_echo_ms(header: pydicom.Dataset) -> float:
    return max(echo_time_ms(header, 0), echo_time_ms(header, frame_count(header) - 1))
