"""Whether a series' fat is dark, by its tags or else by its name."""

import re
import unicodedata

import pydicom

from AtlasReplayLib.imaging.dicom.tags import frame_value, image_type, text

_SCAN_OPTIONS = {"FS", "SFS", "WE", "FSA_GEMS", "FSI_GEMS", "FSL_GEMS", "FSS_GEMS"}
_DIXON_TYPES = {"W", "WATER", "F", "FAT"}
_FAT_NULLING_MS = (80, 300)  # the inversion times of STIR, from low fields to 3 T

_FAT = r"(?:fat|fett?|vet|graisses?|grasa|grasso|gordura|жир\w*)"
_SUPPRESSED = r"(?:sat|saett|gesa|sup|sopp|unterdr|onderdr|подавл)[^\W\d]*"
_SPECTRAL = (
    rf"(?:[ft]se)?fs(?:at)?|sfs|spair|spir|aspir|chess|chem ?sat|{_FAT} ?{_SUPPRESSED}|"
    rf"{_SUPPRESSED} (?:d[aeiu]l? )?(?:la )?{_FAT}|жироподавл\w*"
)
_NOT_SPECTRAL = r"stir|tirm|water|wasser|eau|agua|acqua|^fat(?! ?s)|fat only|(?<=dixon )(?:\w+ )*(?<!t2 )[wf]$"
_NEGATION = r"no[nt]?|w ?o|without|sans|ohne|kein\w*|sin|sem|senza|zonder|geen|utan|ut?d?en|bez|без"
# Chinese and Japanese have no spaces between words.
_SPECTRAL_CJK = re.compile(r"(?<![非不无無未])(?:[压壓抑]脂|脂肪抑制)(?! ?(?:なし|無))")


def is_fat_suppressed(header: pydicom.Dataset) -> bool:
    """Dixon's water and fat images count too, since neither looks like a plain T2."""
    spectral = text(header, "SpectrallySelectedSuppression")
    inversion_ms = float(header.get("InversionTime") or 0)
    is_stir = "IR" in text(header, "ScanningSequence") and _FAT_NULLING_MS[0] < inversion_ms < _FAT_NULLING_MS[1]
    is_excited_alone = frame_value(header, 0, "MRModifierSequence", "SpectrallySelectedExcitation") == "WATER"
    options = set(text(header, "ScanOptions").upper().split())
    if "FAT" in spectral or is_stir or is_excited_alone or options & _SCAN_OPTIONS or image_type(header) & _DIXON_TYPES:
        return True
    name = _plain(text(header, "SeriesDescription"))
    # Most vendors' tags can only say yes. This one can say no, though only of spectral methods.
    names_spectral = spectral != "NONE" and (_affirms(_SPECTRAL, name) or bool(_SPECTRAL_CJK.search(name)))
    return names_spectral or _affirms(_NOT_SPECTRAL, name)


def _plain(name: str) -> str:
    """Return lower-case words without accents: "AxT2FS_détail" gives "ax t2 fs detail"."""
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name)).lower()
    return " ".join(re.findall(r"[^\W\d_]+\d*|\d+", re.sub(r"t[12]", r" \g<0> ", bare)))


def _affirms(pattern: str, name: str) -> bool:
    mentions = re.finditer(rf"(?<!\w)(?P<before>(?:{_NEGATION}) )?(?:{pattern})(?P<after> off)?(?!\w)", name)
    return any(not (mention["before"] or mention["after"]) for mention in mentions)
