"""All that a report says. Its text, JSON, page and DICOM object all come from here."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from AtlasReplayLib.export.endings import MASK_ENDINGS, REPORT_ENDINGS, output_ending
from AtlasReplayLib.export.outputs import require_output, write_sectors, write_segmentation
from AtlasReplayLib.files import free_name, write_file
from AtlasReplayLib.imaging.formats import SINGLE_FILE_ENDINGS
from AtlasReplayLib.masks.segments import Segmentation
from AtlasReplayLib.masks.terminology import LABEL_OF
from AtlasReplayLib.segmentation.measurements import Measurements

if TYPE_CHECKING:
    from AtlasReplayLib.segmentation.change import Change
    from AtlasReplayLib.segmentation.lesions import Lesion
    from AtlasReplayLib.segmentation.result import Result


@dataclass(frozen=True, eq=False)
class Findings:
    result: "Result" = field(repr=False)
    measurements: Measurements
    lesions: "tuple[Lesion, ...]"
    change: "Change | None"

    @property
    def is_corrected(self) -> bool:
        return self.result.segmentation.gland.author != "automatic"

    @property
    def segmentation(self) -> Segmentation:
        """The result's, with a segment for each lesion."""
        own = self.result.segmentation
        segments = [each for each in own.segments if each not in [lesion.segment for lesion in self.lesions]]
        for lesion in self.lesions:
            name = free_name(lesion.name, [each.name for each in (*LABEL_OF, *(one.structure for one in segments))])
            segments.append(replace(lesion.segment, structure=replace(lesion.segment.structure, name=name)))
        return replace(own, segments=tuple(segments))

    def text(self) -> str:
        """Return lines for a radiology report."""
        return "\n".join(each.sentence() for each in (self.measurements, *self.lesions, self.change) if each)

    def as_dict(self) -> dict[str, Any]:
        return {
            "verdict": self.result.verdict,
            "reasons": self.result.reasons,
            **self.measurements.as_dict(),
            "lesions": [lesion.as_dict() for lesion in self.lesions],
            "change": self.change and self.change.as_dict(),
            "model": self.result.segmentation.model,
            "corrected": self.is_corrected,
        }

    def save(self, path: str | Path, *, sectors: bool = False, overwrite: bool = False) -> list[Path]:
        """Write the report as .pdf or .sr.dcm, or the gland and the lesions in any format, and return the files.

        Args:
            path: Its ending chooses the format. The scan is never overwritten.
            sectors: Add a segment for each sector. A plain label map then holds the sectors' labels alone.
            overwrite: Replace an existing file even if it may hold someone's edits.
        """
        path, scan = Path(path), self.result.scan
        ending = output_ending(path, (*MASK_ENDINGS, *REPORT_ENDINGS))
        if ending in REPORT_ENDINGS:
            require_output(path, scan, overwrite=overwrite)
            write_file(path, self._encoded(ending))
            return [path]
        if sectors and ending in SINGLE_FILE_ENDINGS:
            return write_sectors(self.result.sectors.voxels(), scan, path, overwrite=overwrite)
        segmentation = self.segmentation
        if sectors:
            segmentation = replace(segmentation, segments=(*segmentation.segments, *self.result.sectors.segments()))
        return write_segmentation(segmentation, scan, path, overwrite=overwrite)

    def _encoded(self, ending: str) -> bytes:
        if ending == ".pdf":
            from AtlasReplayLib.export.report_page import encode_pdf

            return encode_pdf(self)
        from AtlasReplayLib.export.dicom_report import encode_measurement_report

        return encode_measurement_report(self)
