"""A cohort: labelled scans of one site, read one at a time."""

from dataclasses import dataclass, field
from pathlib import Path

import SimpleITK as sitk

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.reading import open_scan
from AtlasReplayLib.imaging.scan import Scan
from AtlasReplayLib.masks.mask_files import read_mask
from AtlasReplayLib.masks.segments import Segmentation


@dataclass(frozen=True)
class Entry:
    """The files that seem to make up one case: one scan and one mask, if all is well."""

    name: str
    scans: tuple[Path, ...]
    masks: tuple[Path, ...]


@dataclass(frozen=True)
class LabelledScan:
    name: str
    scan: Scan
    truth: Segmentation

    @property
    def gland(self) -> sitk.Image:
        return self.truth.geometry.image(self.truth.voxels([self.truth.gland]))


@dataclass(frozen=True)
class Cohort:
    path: Path
    entries: tuple[Entry, ...]
    title: str | None = None
    """The name in the data set's own description. Unlike a folder's name, it may go into a model."""
    coil: str | None = None
    meanings: dict[str, str] = field(default_factory=dict)
    channel: int | None = None
    split: str = "all"

    @property
    def name(self) -> str:
        return self.title or self.path.resolve().stem

    def load(self, entry: Entry) -> LabelledScan:
        for kind, paths in (("scan", entry.scans), ("mask", entry.masks)):
            if not paths:
                raise AtlasReplayError(f"{entry.name} has no {kind}. Add it, or leave the case out.")
            if len(paths) > 1:
                raise AtlasReplayError(
                    f"{entry.name} has {len(paths)} {kind}s: {', '.join(map(str, paths))}. Keep one."
                )
        scan = open_scan(entry.scans[0], channel=self.channel)
        try:
            return LabelledScan(entry.name, scan, read_mask(entry.masks[0], scan.geometry, self.meanings))
        except AtlasReplayError as error:
            raise AtlasReplayError(f"{entry.name}: ", error) from error
