"""The library's imports, its one public import, and its reference page."""

import ast
import inspect
import re
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from library.hospital_files import write_classic
from library.masks import write_cohort
from packaging.requirements import Requirement

import AtlasReplayLib
from AtlasReplayLib.imaging.writing import write_image
from AtlasReplayLib.learning.history import DiceChange

LIBRARY = Path(AtlasReplayLib.__file__).parent
REFERENCE = (LIBRARY.parent / "docs" / "python.md").read_text(encoding="utf-8")
LAYERS = [
    "imaging",
    "masks",
    "export",
    "registration",
    "atlas",
    "segmentation",
    "batch",
    "learning",
    "study",
    "cli",
    "worker",
]


def imports_in(node):
    """Yield the modules that are imported at run time, also inside functions."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import | ast.ImportFrom):
            yield from [child.module] if isinstance(child, ast.ImportFrom) else [alias.name for alias in child.names]
        elif not (isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING"):
            yield from imports_in(child)


IMPORTS = [(path, name) for path in LIBRARY.rglob("*.py") for name in imports_in(ast.parse(path.read_bytes()))]


def test_imports_point_one_way():
    def layer(name):
        return LAYERS.index(name) if name in LAYERS else -1

    own = [(path, name) for path, name in IMPORTS if name.startswith("AtlasReplayLib.") and path.name != "__main__.py"]
    assert len(own) > 100
    assert [each for each in own if layer(each[1].split(".")[1]) > layer(each[0].relative_to(LIBRARY).parts[0])] == []


def test_every_imported_package_is_declared():
    declared = {Requirement(line).name.lower() for line in (LIBRARY / "requirements.txt").read_text().splitlines()}
    imported = {name.split(".")[0] for _, name in IMPORTS} - sys.stdlib_module_names - {"AtlasReplayLib", "distributed"}
    owners = packages_distributions()
    assert {owners[name][0].lower() for name in imported} == declared


@pytest.mark.parametrize("name", AtlasReplayLib.__all__)
def test_every_public_name_is_on_the_reference_page_and_documents_its_parameters(name):
    assert re.search(rf"`{name}\b", REFERENCE)
    public = getattr(AtlasReplayLib, name)
    methods = {
        "Model": ["load", "segment"],
        "Result": ["save", "measure", "refine", "describe", "findings"],
        "Findings": ["save"],
        "Segmentation": ["with_segment"],
    }
    for function in (
        [public] if inspect.isfunction(public) else [getattr(public, each) for each in methods.get(name, [])]
    ):
        parameters = inspect.signature(function).parameters.keys() - {"self"}
        assert {each for each in parameters if not re.search(rf"^ +{each}: |`{each}`", function.__doc__, re.M)} == set()


@pytest.mark.slow
def test_the_reference_pages_examples_run(tmp_path, monkeypatch, a_demo, a_model, capsys, brief_runs):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("AtlasReplayLib.learning.comparison._on_synthetic_scans", lambda *_: DiceChange(0.9, 0.9))
    (tmp_path / "archive").mkdir()
    write_image(a_demo[0], "t2.nii.gz")
    write_classic(a_demo[0], tmp_path / "study")
    for number in (4, 5):
        write_classic(a_demo[0], tmp_path / "repeated" / str(number), SeriesNumber=number)
    write_image(a_demo[0], "archive/case1.nii.gz")
    write_image(a_demo[1] * 0 + (a_demo[0] > 600) * a_demo[1], "lesion.nii.gz")
    write_cohort(tmp_path / "our-cohort", a_model.prototypes["UCL-surface"], 6)
    code = "\n".join(re.findall(r"```python\n(.*?)```", REFERENCE, re.S))

    exec(code.replace("steps=450", "steps=2"), {})

    assert "PSA density" in capsys.readouterr().out
    assert {"prostate.dcm", "with-lesion.seg.nrrd", "ours.safetensors"} <= {path.name for path in tmp_path.iterdir()}


def test_a_program_from_the_manual_of_0_2_still_runs(tmp_path, a_demo):
    from AtlasReplayLib import Model, read_scan
    from AtlasReplayLib.export.outputs import write_result
    from AtlasReplayLib.imaging.reading import open_scan
    from AtlasReplayLib.segmentation.measurements import measure

    write_classic(a_demo[0], tmp_path / "study", EchoTime=9)
    model, scan = Model.load(), open_scan(tmp_path / "study")
    result = model.segment(scan.image)
    (tmp_path / "prostate.dcm").write_text("replaced")
    write_result(result, scan, tmp_path / "prostate.dcm")
    assert f"{result.volume_ml:.1f} mL" in measure(result.mask, psa=6.5).sentence()
    assert (tmp_path / "prostate.dcm").read_bytes()[128:132] == b"DICM"
    assert result.reasons == model.segment(read_scan(tmp_path / "study")).reasons != ()
