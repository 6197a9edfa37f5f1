"""The transform from scan points to prototype points, as an ITK transform file."""

import SimpleITK as sitk

from AtlasReplayLib.scratch import scratch_folder

_BYTES_PER_PARAMETER = 26  # as text, which is the larger form


def encode_transform(transform: sitk.Transform, ending: str, model: str) -> bytes:
    """Return HDF5 (.h5) or text (.tfm)."""
    with scratch_folder() as folder:
        path = folder / f"transform{ending}"
        # On a full disk ITK cuts text short in silence and HDF5 crashes, so Python tries the room first.
        path.write_bytes(bytes(_BYTES_PER_PARAMETER * transform.GetNumberOfParameters() + 100_000))
        try:
            sitk.WriteTransform(transform, str(path))
            if sitk.ReadTransform(str(path)).GetNumberOfParameters() != transform.GetNumberOfParameters():
                raise OSError
        except RuntimeError as error:
            raise OSError from error
        return path.read_bytes() + (f"#AtlasReplay model {model[:12]}\n".encode() if ending == ".tfm" else b"")
