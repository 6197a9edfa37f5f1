import json
from dataclasses import replace

import numpy as np
import pytest
from library.masks import dice_in_patient_space
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from AtlasReplayLib import AtlasReplayError, Model
from AtlasReplayLib.names import SHIPPED_MODEL
from AtlasReplayLib.segmentation.model_file import read_model, write_model
from AtlasReplayLib.spec import Grid


def test_the_shipped_model_is_small_and_has_a_prototype_for_each_site(a_model):
    assert SHIPPED_MODEL.stat().st_size <= 15_000_000
    assert {name: prototype.has_zones for name, prototype in a_model.prototypes.items()} == {
        "RUNMC-surface": True,
        "UCL-surface": True,
        "BIDMC-endorectal": False,
        "HK-endorectal": False,
    }
    assert sum(a_model.history[0]["scans"].values()) == 52


def test_the_model_card_describes_the_shipped_model(a_model):
    card = (SHIPPED_MODEL.parents[2] / "docs" / "model-card.md").read_text(encoding="utf-8")
    assert a_model.fingerprint[:12] in card
    assert f"{a_model.history[0]['steps']:,} steps" in card


def test_a_model_survives_being_written_again_under_any_name(tmp_path):
    copy = tmp_path / "Müller 前列腺.safetensors"
    write_model(read_model(), copy)
    assert copy.read_bytes() == SHIPPED_MODEL.read_bytes()
    assert read_model(copy).fingerprint == read_model().fingerprint


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: b"",
        lambda data: data[:100],
        lambda data: data[:-1000],
        lambda data: data[:-5000] + bytes([data[-5000] ^ 1]) + data[-4999:],
        lambda data: data.replace(b"RUNMC-surface", b"RUNMC-surfacf"),
        lambda data: b"\x80\x04a pickle, perhaps" * 100,
    ],
)
def test_damage_is_named(tmp_path, spoil):
    (tmp_path / "model").write_bytes(spoil(SHIPPED_MODEL.read_bytes()))
    with pytest.raises(AtlasReplayError, match="damaged"):
        Model.load(tmp_path / "model")


def test_missing_foreign_and_newer_files_are_told_apart(tmp_path):
    path = tmp_path / "model.safetensors"
    with pytest.raises(AtlasReplayError, match="no model file"):
        Model.load(path)
    save_file({"weight": np.zeros(3)}, path)
    with pytest.raises(AtlasReplayError, match="not an AtlasReplay model"):
        Model.load(path)
    with safe_open(SHIPPED_MODEL, "numpy") as stored:
        facts = json.loads(stored.metadata()["atlas-replay"]) | {"format_version": 99}
    save_file(load_file(SHIPPED_MODEL), path, {"atlas-replay": json.dumps(facts)})
    with pytest.raises(AtlasReplayError, match=r"format version 99.*Update"):
        Model.load(path)


def test_a_model_segments_on_the_grids_that_its_file_names(tmp_path, a_demo):
    shipped = read_model()
    spec = replace(shipped.spec, image_grid=Grid((28, 112, 112), (2.2, 2.2, 1.8)))
    write_model(replace(shipped, spec=spec, format_version=2), tmp_path / "wider")
    result = Model.load(tmp_path / "wider").segment(a_demo[0])
    assert result.warp.field_voxels.shape == (3, 28, 56, 56)
    assert dice_in_patient_space(result.mask, a_demo[1]) > 0.9


def test_a_spec_that_would_exhaust_memory_is_refused(tmp_path):
    shipped = read_model()
    write_model(replace(shipped, spec=replace(shipped.spec, tissue_widths=(10**6,)), format_version=2), tmp_path / "a")
    with pytest.raises(AtlasReplayError, match="not an AtlasReplay model"):
        Model.load(tmp_path / "a")
