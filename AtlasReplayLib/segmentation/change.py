"""A scan against the same patient's prior one."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import SimpleITK as sitk

from AtlasReplayLib.imaging.scan import Scan
from AtlasReplayLib.imaging.upright import upright
from AtlasReplayLib.segmentation.measurements import Measurements
from AtlasReplayLib.segmentation.warping import displacing

if TYPE_CHECKING:
    from AtlasReplayLib.segmentation.result import Result

LEAST_GLAND_NCC = 0.5  # other patients reached 0.42, and another plane of one exam 0.82


@dataclass(frozen=True, eq=False)
class Change:
    prior: Measurements
    current: Measurements
    prior_date: str
    """From the DICOM tags, or empty."""
    gland_ncc: float
    """How well the two images agree in the gland, once registered."""
    reasons: tuple[str, ...]
    """Why a person should check the comparison."""
    transform: sitk.Transform = field(repr=False)
    """From current points to prior points (LPS, mm), as sitk.Resample takes it."""
    scan: Scan = field(repr=False)
    """The current one."""

    @property
    def verdict(self) -> str:
        return "review" if self.reasons else "ok"

    @property
    def volume_change_ml(self) -> float:
        return self.current.volume_ml - self.prior.volume_ml

    @property
    def psa_density_change(self) -> float | None:
        before, now = self.prior.psa_density, self.current.psa_density
        return None if before is None or now is None else now - before

    def carry(self, prior_mask: sitk.Image) -> sitk.Image:
        """Return a label map that was drawn on the prior scan, `prior_mask`, on the current scan's grid."""
        return sitk.Resample(prior_mask, self.scan.image, self.transform, sitk.sitkNearestNeighbor)

    def as_dict(self) -> dict[str, Any]:
        density_change = self.psa_density_change
        return {
            **{name: getattr(self, name) for name in ("verdict", "reasons", "prior_date")},
            "prior_volume_ml": round(self.prior.volume_ml, 2),
            "volume_change_ml": round(self.volume_change_ml, 2),
            "psa_density_change": density_change and round(density_change, 4),
            "gland_ncc": round(self.gland_ncc, 3),
        }

    def sentence(self) -> str:
        before, now = self.prior, self.current
        text = (
            f"Since the prior exam{f' of {self.prior_date}' * bool(self.prior_date)}: volume {before.volume_ml:.1f} to "
            f"{now.volume_ml:.1f} mL ({self.volume_change_ml:+.1f} mL, {self.volume_change_ml / before.volume_ml:+.0%})"
        )
        if self.psa_density_change is not None:
            text += f"; PSA density {before.psa_density:.3f} to {now.psa_density:.3f} ng/mL/mL"
        return " ".join([text + ".", *self.reasons])


def compare(prior: "Result", current: "Result", *, prior_psa: float | None = None, psa: float | None = None) -> Change:
    """Register two scans of one patient, from their results' poses and then by the images in and around the gland.

    Args:
        prior: The earlier scan's result.
        current: The later one's.
        prior_psa: In ng/mL, for the change in PSA density.
        psa: The current one.
    """
    import torch

    from AtlasReplayLib.registration.pairwise import GRID, register_pair
    from AtlasReplayLib.registration.sampling import Volume

    figures = prior.measure(psa=prior_psa), current.measure(psa=psa)
    before, now = (upright(result.scan.image) for result in (prior, current))
    moving, fixed = (Volume.centred(torch.from_numpy(each.voxels)[None], each.extent_mm) for each in (before, now))
    box = current.estimate.box
    fit = register_pair(fixed, box, moving, prior.estimate.box.centre_mm, current.fit.pose @ prior.fit.pose.T)
    affine = fit.affine.double().numpy()
    matrix = before.frame.axes_lps @ affine[:3].T @ now.frame.axes_lps.T
    shift_mm = before.frame.to_patient(prior.warp.centre_mm + affine[3]) - matrix @ now.frame.to_patient(
        current.warp.centre_mm
    )
    bend = displacing(fit.field[0].numpy(), now.frame, current.warp.centre_mm, box.extent_mm(GRID).double().numpy())
    transform = sitk.CompositeTransform([sitk.AffineTransform(matrix.ravel().tolist(), shift_mm.tolist()), bend])
    is_poor = not (fit.gland_ncc >= LEAST_GLAND_NCC and np.linalg.det(matrix) > 0)
    return Change(
        *figures, prior.scan.tag("StudyDate"), fit.gland_ncc, _doubts(prior, current, is_poor), transform, current.scan
    )


def _doubts(prior: "Result", current: "Result", is_poor: bool) -> tuple[str, ...]:
    def differ(keyword: str) -> bool:
        values = {each.scan.tag(keyword).casefold() for each in (prior, current)}
        return len(values) == 2 and all(values)

    doubts = {
        "The DICOM tags name two different patients.": differ("PatientID") or differ("PatientBirthDate"),
        "The prior exam is the later of the two.": prior.scan.tag("StudyDate") > current.scan.tag("StudyDate") > "",
        "The two scans fit poorly. Check that they are of one patient, and check each carried lesion.": is_poor,
        "The prior exam's outline needs review.": prior.verdict == "review",
        "The current outline needs review.": current.verdict == "review",
    }
    return tuple(doubt for doubt, applies in doubts.items() if applies)
