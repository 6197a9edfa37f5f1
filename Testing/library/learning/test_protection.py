"""What keeps a fine-tuning from forgetting earlier sites and from giving its patients away."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from library.hospital_files import quickly, voxels_of

from AtlasReplayLib import Model
from AtlasReplayLib.atlas.protocol import Protocol, acquisition, recognised
from AtlasReplayLib.learning import adaptation
from AtlasReplayLib.learning.adaptation import Adaptation, Lesson, weight_schedule
from AtlasReplayLib.learning.cohort.checking import checked
from AtlasReplayLib.learning.cohort.layouts import open_cohort
from AtlasReplayLib.learning.comparison import CaseTrials, Comparison, _on_synthetic_scans
from AtlasReplayLib.learning.history import fallen, privacy_line
from AtlasReplayLib.learning.teaching import StudentObjective, TeacherObjective
from AtlasReplayLib.learning.trial import Trial
from AtlasReplayLib.registration.networks import Networks
from AtlasReplayLib.segmentation.model_file import read_model, write_model
from AtlasReplayLib.spec import DEFAULT_SPEC

pytestmark = pytest.mark.usefixtures("brief_runs")
SHRINKING = {"tissue.3.head.bias": np.array([-3.0, 0.0], np.float32)}
OWN = "UCL-surface"


@pytest.fixture(scope="module")
def a_plan(real_data):
    parent, site = read_model(), checked(open_cohort(real_data / "cohorts" / "UCL"), DEFAULT_SPEC, 1)
    return Adaptation(parent, parent.prototypes, OWN, site.cases, is_public=False)


@pytest.fixture(scope="module")
def a_harmful_child(a_plan, tmp_path_factory):
    """It has learned to draw UCL's glands far too small."""
    path = tmp_path_factory.mktemp("harmful") / "model.safetensors"
    write_model(replace(a_plan, lessons=[Lesson(set(range(10)), SHRINKING)]).child([0]), path)
    return Model.load(path)


@pytest.mark.parametrize("site", ["RUNMC", "UCL", "BIDMC", "HK"])
def test_what_one_site_learns_changes_no_voxel_at_another(a_harmful_child, a_model, real_data, site):
    scan = min((real_data / "cohorts" / site / "imagesTs").iterdir())
    before, after = (model.segment(scan) for model in (a_model, a_harmful_child))
    if site == "UCL":
        assert after.volume_ml < 0.9 * before.volume_ml
    else:
        np.testing.assert_array_equal(voxels_of(after.mask), voxels_of(before.mask))


def test_the_reports_check_sees_forgetting_once_the_protection_is_off(a_harmful_child, a_model, monkeypatch):
    def falls():
        return fallen({"RUNMC": _on_synthetic_scans(a_model.prototypes["RUNMC-surface"], a_model, a_harmful_child)})

    assert not falls()
    monkeypatch.setattr("AtlasReplayLib.segmentation.selection.recognised", lambda *_: OWN)
    assert falls()


@pytest.fixture
def runs(monkeypatch):
    """Stands in for training: each run's objective is kept, and it changes one weight by a power of two of its own."""
    objectives = []

    def changes(run, job, stage, start, wanted, schedule):
        zeros = {name: 0 * array for name, array in start.learnable_weights().items()}
        objectives.extend(wanted)
        numbers = range(len(objectives) - len(wanted), len(objectives))
        return [zeros | {"tissue.3.head.bias": np.float32([2**number, 0])} for number in numbers]

    monkeypatch.setattr(adaptation, "_changes", changes)
    return objectives


def test_no_student_imitates_a_teacher_on_that_teachers_cases_or_learns_from_its_own_fold(a_plan, runs):
    learned = a_plan.learned(None, weight_schedule(30, 0), [])
    teachers = [run for run in runs if isinstance(run, TeacherObjective)]
    students = [run for run in runs if isinstance(run, StudentObjective)]
    index_of = {id(case): index for index, case in enumerate(a_plan.cases)}
    assert (len(teachers), len(students)) == (10, 3)
    for student, lesson in zip(students, learned.lessons, strict=True):
        for group, norms in zip(student.groups, student.teachers, strict=True):
            mean = norms["tissue.3.head.bias"][0] - a_plan.parent.weights["tissue.3.head.bias"][0]
            bits = round(float(mean) * (len(student.groups) - 1))
            seen = {index_of[id(case)] for n, one in enumerate(teachers) if bits >> n & 1 for case in one.cases}
            assert seen == lesson.material - {index_of[id(case)] for case in group}
    assert [len(learned.lessons_without(case)) for case in range(10)] == [1] * 10


def test_public_data_replays_each_prototype_and_leaves_it_out_of_the_run_that_is_checked_on_it(a_plan, runs):
    learned = replace(a_plan, is_public=True).learned(None, weight_schedule(30, 0), [])
    for objective, lesson in zip(runs, learned.lessons, strict=True):
        is_replayed = [all(case is not own for own in a_plan.cases) for case in objective.cases]
        assert sum(is_replayed) == len(lesson.material & a_plan.parent.prototypes.keys()) >= 2
        assert float(objective.odds[is_replayed].sum()) == pytest.approx(0.3)
    assert [len(learned.lessons_without(name)) for name in a_plan.parent.prototypes] == [1] * 4


def test_a_student_moves_towards_its_teacher_and_never_reads_a_mask(a_plan):
    networks = Networks.with_weights(DEFAULT_SPEC, a_plan.parent.weights).norms_only().eval()
    teacher = adaptation.changed(networks.learnable_weights(), SHRINKING)
    objective = StudentObjective([a_plan.cases[:1]], [teacher])
    objective(networks, 0, torch.device("cpu")).backward()
    assert networks.get_parameter("tissue.3.head.bias").grad[0] > 0
    assert [each.ndim for each in objective.batches(DEFAULT_SPEC, 0)["tissue"]] == [5, 0]


@pytest.mark.parametrize(("memorised", "expected", "advice"), [(0, 0.5, "close to guessing"), (0.01, 1, "Add cases")])
def test_the_membership_check_finds_a_small_leak_among_cases_of_any_difficulty(memorised, expected, advice):
    def trial(dice):
        return Trial(dice, 1 - dice, None)

    cases = [CaseTrials(*map(trial, (dice, dice, dice + memorised))) for dice in np.linspace(0.7, 0.95, 8)]
    membership = Comparison(cases, {}).membership
    assert membership["dice_change"] == membership["loss_change"] == expected
    assert advice in privacy_line({"public_data": False, "membership": membership})


@quickly
@given(st.floats(0.25, 1), st.floats(2, 5), st.floats(120, 300), st.integers(0, 2**16))
def test_a_site_is_recognised_by_its_scans_and_by_no_plainly_other(pixel_mm, slice_mm, width_mm, seed):
    def scan(slices, scale=1.0):
        return acquisition([pixel_mm * scale] * 2 + [slice_mm], [width_mm * scale] * 2 + [slices * slice_mm])

    protocols = {"none": None, "ours": Protocol.of([scan(slices) for slices in (20, 22, 26)])}
    assert recognised(protocols, scan(24)) == "ours"
    assert recognised(protocols, acquisition(*protocols["ours"].drawn(np.random.default_rng(seed)))) == "ours"
    assert recognised(protocols, scan(24, scale=1.4)) is None
