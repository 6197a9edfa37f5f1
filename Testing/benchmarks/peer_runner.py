"""Loads one tool, segments each (scan, mask, site) job from file to file, and prints the seconds of each."""

import json
import sys
import time


def load_atlas_replay():
    from AtlasReplayLib import Model

    model = Model.load(device="cpu")
    return lambda scan, mask, site: model.segment(scan).save(mask)


def load_taps():
    from taps import inference

    # TAPS would load its network for every scan, which is not its time once loaded.
    predictor = inference.ONNXPredictor(inference.resolve_checkpoint(None), device="cpu")
    inference.ONNXPredictor = lambda *args, **kwargs: predictor
    return lambda scan, mask, site: inference.segment(scan, mask, None, device="cpu", exact=True)


def load_elastix():
    """The site's own prototype, started at the scan's centre, through elastix's default affine and B-spline maps."""
    import itk
    import numpy as np
    import SimpleITK as sitk

    from AtlasReplayLib import read_scan
    from AtlasReplayLib.segmentation.model_file import read_model

    prototypes = read_model().prototypes
    parameters = itk.ParameterObject.New()
    for stage in ("affine", "bspline"):
        settings = parameters.GetDefaultParameterMap(stage, 3, 20.0)
        settings["RequiredRatioOfValidSamples"] = ["0.05"]
        settings["FinalBSplineInterpolationOrder"] = ["1"]
        parameters.AddParameterMap(settings)
    register, transform = itk.elastix_registration_method, itk.transformix_filter

    def centred(image):
        converted = itk.image_from_array(sitk.GetArrayFromImage(image).astype(np.float32))
        converted.SetSpacing(image.GetSpacing())
        converted.SetOrigin((-np.subtract(image.GetSize(), 1) * image.GetSpacing() / 2).tolist())
        return converted

    def segment(scan_path, mask_path, site):
        scan = sitk.DICOMOrient(original := read_scan(scan_path), "LPS")
        prototype = next(prototype for name, prototype in prototypes.items() if name.startswith(site))
        _, fitted = register(centred(scan), centred(prototype.image), parameter_object=parameters)
        warped = itk.array_from_image(transform(centred(prototype.mask), fitted))
        mask = sitk.GetImageFromArray((warped >= 0.5).astype(np.uint8))
        mask.CopyInformation(scan)
        sitk.WriteImage(sitk.Resample(mask, original, interpolator=sitk.sitkNearestNeighbor), mask_path)

    return segment


if __name__ == "__main__":
    segment = {"AtlasReplay": load_atlas_replay, "TAPS": load_taps, "elastix": load_elastix}[sys.argv[1]]()
    seconds = []
    for job in json.loads(sys.argv[2]):
        started = time.perf_counter()
        segment(*job)
        seconds.append(time.perf_counter() - started)
    print(json.dumps(seconds))
