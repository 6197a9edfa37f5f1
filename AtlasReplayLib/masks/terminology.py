"""What a segment shows, in the codes that DICOM and Slicer use."""

from dataclasses import dataclass


def _terminology(category: str, kind: str) -> str:
    """Return the value of a Slicer segment's TerminologyEntry tag, for two codes written scheme^value^meaning."""
    contexts = "Segmentation category and type - DICOM master list", "Anatomic codes - DICOM master list"
    return f"{contexts[0]}~{category}~{kind}~^^~{contexts[1]}~^^~^^"


_TISSUE = "SCT^85756007^Tissue"  # what Slicer gives a new segment
_ANATOMY = "SCT^123037004^Anatomical Structure"


@dataclass(frozen=True)
class Structure:
    name: str
    rgb: tuple[int, ...] = (213, 94, 0)
    terminology: str = _terminology(_TISSUE, _TISSUE)
    """As in a Slicer segment's TerminologyEntry tag."""

    @property
    def category(self) -> list[str]:
        """Scheme, value and meaning."""
        return self._code(1)

    @property
    def kind(self) -> list[str]:
        """Scheme, value and meaning."""
        return self._code(2)

    def _code(self, place: int) -> list[str]:
        code = [*self.terminology.split("~"), "", ""][place].split("^")
        return code if len(code) == 3 and all(code) else _TISSUE.split("^")


GLAND = Structure("Prostate", (230, 158, 140), _terminology(_ANATOMY, "SCT^41216001^Prostate"))
PERIPHERAL = Structure(
    "Peripheral zone", (86, 180, 233), _terminology(_ANATOMY, "SCT^279706003^Peripheral zone of the prostate")
)
TRANSITION = Structure(
    "Transition zone", (240, 200, 66), _terminology(_ANATOMY, "SCT^399384005^Transition zone of the prostate")
)
ZONES = (PERIPHERAL, TRANSITION)
LABEL_OF = {GLAND: 1, PERIPHERAL: 1, TRANSITION: 2}
"""The gland or its zones in a plain label map, whose seal says which of the two it holds."""


def lesion_named(name: str) -> Structure:
    return Structure(
        name, (220, 50, 47), _terminology("SCT^49755003^Morphologically Altered Structure", "SCT^52988006^Lesion")
    )
