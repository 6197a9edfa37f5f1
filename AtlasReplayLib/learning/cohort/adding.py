"""Adding a scan and its corrected mask to a folder of pairs."""

import hashlib
from pathlib import Path

import SimpleITK as sitk

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.export.outputs import encode
from AtlasReplayLib.files import write_file
from AtlasReplayLib.imaging.scan import Scan
from AtlasReplayLib.imaging.writing import write_image
from AtlasReplayLib.masks.segments import Segmentation


def add_case(folder: Path, scan: Scan, segmentation: Segmentation, *, replace: bool) -> Path | None:
    """Return the mask's new file, or None where this scan already has one that is not to be replaced.

    Files are named by a hash of the voxels, so they name no patient and one scan cannot be added twice.
    """
    if any(child.name.lower() == "imagestr" for child in folder.glob("*")):
        raise AtlasReplayError(f"{folder} is an nnU-Net or Decathlon data set, and is left as it is. Choose another.")
    name = f"case-{hashlib.sha256(sitk.GetArrayViewFromImage(scan.image).data).hexdigest()[:10]}"
    mask_path = folder / f"{name}.seg.nrrd"
    if mask_path.exists() and not replace:
        return None
    mask = encode(segmentation, scan, ".seg.nrrd")
    write_image(scan.image, folder / f"{name}.nii.gz")
    write_file(mask_path, mask)
    return mask_path
