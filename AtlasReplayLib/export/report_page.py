"""The report as one A4 page."""

import io
import textwrap
import warnings
from typing import TYPE_CHECKING, Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from PIL import Image

from AtlasReplayLib import __version__
from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.export.diagram import draw_diagram
from AtlasReplayLib.export.picture import draw_axial, draw_picture

if TYPE_CHECKING:
    from AtlasReplayLib.segmentation.findings import Findings
    from AtlasReplayLib.segmentation.lesions import Lesion

MOST_LESIONS = 8
_PAGE_MM, _MARGIN_MM, _WIDTH_MM, _FOOTER_MM = (210, 297), 15, 180, 279
_GREY = "#555555"
_COLUMNS_MM = {"": 0, "Lesion": 5, "Sectors": 38, "PI-RADS": 98, "Size": 115, "Volume": 129, "Capsule": 146, "ADC": 165}


class _Page:
    """Places things from the top down, in millimetres."""

    def __init__(self) -> None:
        self.figure = Figure(figsize=np.divide(_PAGE_MM, 25.4).tolist())
        self.top_mm = 14.0

    def text(self, text: str, left_mm: float = 0, size: float = 9, **style: Any) -> None:
        place = self._at(left_mm, self.top_mm + 0.3 * size)
        self.figure.text(*place, text, fontsize=size, parse_math=False, **style)

    def paragraph(self, text: str, size: float = 9, left_mm: float = 0, **style: Any) -> None:
        for line in textwrap.wrap(text, int(1000 / size)):
            self.text(line, left_mm, size, **style)
            self.top_mm += 0.48 * size

    def heading(self, text: str) -> None:
        self.top_mm += 3
        self.text(text, size=10.5, weight="bold")
        (left, height), (right, _) = (self._at(side_mm, self.top_mm + 4.6) for side_mm in (0, _WIDTH_MM))
        self.figure.add_artist(Line2D((left, right), (height, height), color="0.7", linewidth=0.6))
        self.top_mm += 6.3

    def tint(self, since_mm: float, colour: str) -> None:
        size = _WIDTH_MM / _PAGE_MM[0], (self.top_mm - since_mm) / _PAGE_MM[1]
        self.figure.add_artist(Rectangle(self._at(0, self.top_mm), *size, color=colour, zorder=0))

    def picture(self, picture: Image.Image, most_height_mm: float) -> None:
        height_mm = min(most_height_mm, _WIDTH_MM * picture.height / picture.width)
        self.top_mm += height_mm
        axes = self.figure.add_axes((*self._at(0, self.top_mm), _WIDTH_MM / _PAGE_MM[0], height_mm / _PAGE_MM[1]))
        axes.imshow(picture, interpolation="none")
        axes.set_axis_off()
        self.top_mm += 1.5

    def _at(self, left_mm: float, top_mm: float) -> tuple[float, float]:
        return (_MARGIN_MM + left_mm) / _PAGE_MM[0], 1 - top_mm / _PAGE_MM[1]


def encode_pdf(findings: "Findings") -> bytes:
    if len(findings.lesions) > MOST_LESIONS:
        raise AtlasReplayError(f"The page holds at most {MOST_LESIONS} lesions. Leave some out, or write .sr.dcm.")
    page, result = _Page(), findings.result
    for add_part in (_add_title, _add_verdict, _add_measurements, _add_lesions):
        add_part(page, findings)
    if findings.change:
        page.heading("Prior exam")
        page.paragraph(findings.change.sentence())
    page.heading("Sectors and key images")
    pictures = [draw_diagram(result.zones, [lesion.sectors for lesion in findings.lesions]), *_key_images(findings)]
    heights = np.array([each.height / each.width for each in pictures])
    room_mm = _FOOTER_MM - page.top_mm - 2 * len(pictures) - 1
    for picture, share in zip(pictures, heights / heights.sum(), strict=True):
        page.picture(picture, share * room_mm)
    _add_footer(page, findings)
    # TrueType keeps the text searchable. A letter that the font lacks is drawn as a box.
    with mpl.rc_context({"pdf.fonttype": 42}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        metadata = {"Title": "Prostate MRI measurements", "Creator": f"AtlasReplay {__version__}"}
        page.figure.savefig(encoded := io.BytesIO(), format="pdf", metadata=metadata)
    return encoded.getvalue()


def _add_title(page: _Page, findings: "Findings") -> None:
    tag = findings.result.scan.tag
    page.paragraph("Prostate MRI measurements", 17, weight="bold")
    captions = {
        "PatientName": "",
        "PatientID": "ID ",
        "StudyDate": "Exam ",
        "AccessionNumber": "Accession ",
        "SeriesNumber": "Series ",
    }
    facts = [caption + tag(keyword).replace("^", " ").strip() for keyword, caption in captions.items() if tag(keyword)]
    page.paragraph("  \u00b7  ".join(facts) or "The scan's file does not name its patient.", color=_GREY)


def _add_verdict(page: _Page, findings: "Findings") -> None:
    reasons, since_mm = findings.result.reasons, page.top_mm + 1.5
    page.top_mm += 3.3
    origin = "The outline was corrected by a person." if findings.is_corrected else "The outline is automatic."
    verdict = "Needs review." if reasons else "The automatic checks found nothing doubtful."
    page.paragraph(f"{verdict} {origin}", left_mm=2, weight="bold")
    page.paragraph(" ".join(reasons), 8.5, left_mm=2)
    page.top_mm += 0.7
    page.tint(since_mm, "#fdecc8" if reasons else "#e1f2e4")


def _add_measurements(page: _Page, findings: "Findings") -> None:
    figures = findings.measurements
    diameters = (
        f"{figures.transverse_mm:.0f} \u00d7 {figures.anteroposterior_mm:.0f} \u00d7 {figures.longitudinal_mm:.0f} mm"
    )
    zones = (
        figures.peripheral_ml is not None and f"PZ {figures.peripheral_ml:.1f} mL, TZ {figures.transition_ml:.1f} mL"
    )
    density, psa = ("-", "No PSA was given")
    if figures.psa_density is not None:
        density, psa = f"{figures.psa_density:.3f} ng/mL/mL", f"PSA {figures.psa_ng_ml:g} ng/mL"
    cells = {
        0: ("Volume", f"{figures.volume_ml:.1f} mL", zones or "Whole gland"),
        55: ("Transverse \u00d7 AP \u00d7 longitudinal", diameters, f"Ellipsoid volume {figures.ellipsoid_ml:.1f} mL"),
        122: ("PSA density", density, psa),
    }
    page.heading("Gland")
    for row, (size, colour) in enumerate(((8, _GREY), (14, "black"), (8.5, _GREY))):
        for left_mm, texts in cells.items():
            page.text(texts[row], left_mm, size, color=colour)
        page.top_mm += 0.48 * size


def _add_lesions(page: _Page, findings: "Findings") -> None:
    page.heading("Lesions")
    if not findings.lesions:
        page.paragraph("None was marked. AtlasReplay does not look for lesions.", color=_GREY)
        return
    for heading, left_mm in _COLUMNS_MM.items():
        page.text(heading, left_mm, 8, color=_GREY)
    page.top_mm += 4.4
    for number, lesion in enumerate(findings.lesions, 1):
        cells = [textwrap.wrap(cell, width, max_lines=3) for cell, width in _cells_of(number, lesion)]
        for line in range(max(map(len, cells))):
            for lines, left_mm in zip(cells, _COLUMNS_MM.values(), strict=True):
                page.text("".join(lines[line : line + 1]), left_mm, 8.5)
            page.top_mm += 4
        page.top_mm += 0.6
    page.paragraph(
        "Size and capsular contact are the largest on an axial slice. ADC is the mean, in 10\u207b\u2076 mm\u00b2/s.",
        7,
        color=_GREY,
    )


def _cells_of(number: int, lesion: "Lesion") -> list[tuple[str, int]]:
    """Return each cell's text and how many characters fit on a line of it."""
    forms = {
        "pirads": "{}",
        "diameter_mm": "{:.0f} mm",
        "volume_ml": "{:.2f} mL",
        "capsule_contact_mm": "{:.0f} mm",
        "adc": "{:.0f}",
    }
    figures = [
        "-" if getattr(lesion, name) is None else form.format(getattr(lesion, name)) for name, form in forms.items()
    ]
    return [(str(number), 12), (lesion.name, 18), (", ".join(lesion.sectors), 36), *((each, 12) for each in figures)]


def _key_images(findings: "Findings") -> list[Image.Image]:
    segmentation, image = findings.segmentation, findings.result.scan.image
    pictures, axis = [draw_picture(image, segmentation, 500)], segmentation.geometry.slice_axis
    if shown := findings.lesions[:4]:
        pictures.append(Image.new("RGB", (2000, 500), "white"))
    for place, segment in enumerate(lesion.segment for lesion in shown):
        index = segment.start[axis] + int(np.moveaxis(segment.inside, 2 - axis, 0).sum(axis=(1, 2)).argmax())
        panel = draw_axial(image, segmentation, index, f"Lesion {place + 1}", 500)
        pictures[-1].paste(panel, (1000 + 500 * place - 250 * len(shown), 0))
    return pictures


def _add_footer(page: _Page, findings: "Findings") -> None:
    page.top_mm = _FOOTER_MM
    page.paragraph(
        "Sectors follow PI-RADS v2.1 in a model-labelled layout. CZ and AS are placed by position, and the seminal "
        "vesicles and the urethra are not outlined. Lesions and their categories are the reader's own. "
        f"AtlasReplay {__version__}, model {findings.result.segmentation.model[:12]}. "
        "Research software, not a medical device.",
        7,
        color=_GREY,
    )
