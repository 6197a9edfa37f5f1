import numpy as np
import pytest
import torch

from AtlasReplayLib.learning.checkpoint import Checkpoint
from AtlasReplayLib.learning.loop import Schedule, fit
from AtlasReplayLib.learning.replay import replayed_case
from AtlasReplayLib.learning.training import training_objective
from AtlasReplayLib.progress import silent
from AtlasReplayLib.registration.device import CPU
from AtlasReplayLib.registration.networks import Networks
from AtlasReplayLib.registration.sampling import Box
from AtlasReplayLib.segmentation.model_file import read_model
from AtlasReplayLib.spec import DEFAULT_SPEC
from AtlasReplayLib.study.distillation import Bic, Ilt, bias_correction
from AtlasReplayLib.study.learners import Rehearsal, Sequential, Task
from AtlasReplayLib.study.paper_method import PaperAtlas
from AtlasReplayLib.study.penalties import Ewc, RWalk
from AtlasReplayLib.study.sheets import choice_metrics, dealt
from AtlasReplayLib.study.transfer import backward_transfer, forward_transfer, paired_gap


@pytest.fixture(scope="module")
def a_task(a_model):
    prototype = a_model.prototypes["UCL-surface"]
    cases = [replayed_case(prototype, DEFAULT_SPEC)] * 2
    return Task([cases], [prototype], earlier=[cases])


def seeded_loss(learner):
    torch.manual_seed(0)
    return learner.eval().loss(0, CPU).item()


def first_weight(learner):
    return next(learner.networks.parameters())


def test_transfer_follows_equations_2_and_3():
    dice = np.array([[0.9, 0.5, 0.4], [0.7, 0.8, 0.6], [0.6, 0.75, 0.85]])
    assert backward_transfer(dice) == pytest.approx([-0.3, -0.05])
    assert forward_transfer(dice, alone=[0.82, 0.7]) == pytest.approx([-0.32, -0.1])


def test_the_gap_weighs_sites_equally_and_ignores_how_hard_a_scan_is():
    reference = [[0.5, 0.9, 0.7], [0.6]]
    assert paired_gap([[0.6, 1.0, 0.8], [0.7]], reference) == pytest.approx((0.1, 0))
    assert paired_gap([[0.5, 0.9, 0.7], [0.8]], reference) == pytest.approx((0.1, 0.1 * (1 / 3 + 1) ** 0.5 / 2))


@pytest.mark.parametrize(
    ("right", "expected"), [(12, (1, 1, 1, 1)), (4, (1 / 3, 2 / 3, 1 / 3, 0)), (0, (0, 0.5, 0, -0.5))]
)
def test_choice_metrics_of_perfect_guessing_and_wrong_readers(right, expected):
    assert tuple(choice_metrics(right, 12).values()) == pytest.approx(expected)


@pytest.mark.parametrize("case_count", [7, 9, 24])
def test_neither_a_scans_return_nor_its_letter_gives_a_sheet_away(case_count):
    random = np.random.default_rng(0)
    deals = [dealt(case_count, random) for _ in range(4000)]
    assert all(set(members) & set(shown) == {members[0]} for members, shown in deals)
    assert {len(members) for members, _ in deals} == {min(7, case_count - 2)}
    answers = np.bincount([members[0] for members, _ in deals])
    assert answers / np.bincount(np.ravel([shown for _, shown in deals])) == pytest.approx(1 / 3, abs=0.08)
    letters = np.bincount([shown.index(members[0]) for members, shown in deals])
    assert letters / len(deals) == pytest.approx(1 / 3, abs=0.03)


def test_ewc_pulls_towards_every_earlier_task_by_its_fisher():
    learner = Ewc(2.0)
    weight = first_weight(learner)
    for fisher, value in ((1.0, 4.0), (3.0, 8.0)):
        weight.data.fill_(value)
        learner.consolidate(torch.full_like(learner.importance, fisher))
    weight.data.fill_(10)
    weight.sum().backward()
    assert weight.grad.unique().tolist() == [1 + 2.0 * (1 * (10 - 4) + 3 * (10 - 8))]
    assert learner.networks.tissue[1][0].weight.grad is None


def test_rwalk_credits_only_the_weights_whose_moves_lowered_the_loss():
    learner, place = RWalk(), slice(0, 2)
    learner.observe(place, torch.tensor([0.0, 0.0]), torch.tensor([2.0, 2.0]))
    learner.observe(place, torch.tensor([-0.5, 0.5]), torch.tensor([1.0, 1.0]))
    assert learner.fisher[0] == pytest.approx(0.9 * 1 + 0.1 * 0.9 * 4)
    assert learner.path_score[:2].tolist() == pytest.approx([1 / 0.45, -1 / 0.45])
    learner.end(Task([], []))
    assert learner.importance[:3].tolist() == [2, 1, 0]


@pytest.mark.slow
def test_rwalk_watches_the_very_first_stage_that_the_others_share(a_task, tmp_path):
    task = Task(a_task.sites, a_task.prototypes)
    learner = RWalk()
    learner.begin(task)
    shared = Networks.with_weights(DEFAULT_SPEC, learner.networks.weights())
    for module, objective in (
        (learner, RWalk.loss),
        (shared, training_objective(task.sites, task.prototypes, DEFAULT_SPEC)),
    ):
        checkpoint = Checkpoint(tmp_path / type(module).__name__)
        fit(module, objective, Schedule(3), device=CPU, checkpoint=checkpoint, progress=silent)
    torch.testing.assert_close(learner.networks.state_dict(), shared.state_dict(), rtol=0, atol=0)
    assert learner.path_score.any()


@pytest.mark.parametrize(("on_output", "on_features"), [(True, False), (False, True)])
def test_ilt_charges_for_leaving_the_teacher_where_it_listens(a_task, on_output, on_features):
    learner, plain = Ilt(on_output=on_output, on_features=on_features), Sequential()
    for one in (learner, plain):
        one.begin(a_task)

    def charge():
        plain.load_state_dict(learner.state_dict())
        return seeded_loss(learner) - seeded_loss(plain)

    at_the_teacher = charge()
    learner.networks.tissue[-1].head.bias.data += 3
    assert (charge() > at_the_teacher + 0.1) == on_output
    learner.networks.tissue[-1].down[-1][0][1].bias.data += 3
    assert charge() > at_the_teacher + 0.1


def test_rehearsal_keeps_seven_scans_of_each_site_and_bic_holds_one_out():
    task = Task([list("abc")], [], earlier=[list(range(20))])
    assert [cases for cases, _ in Sequential().groups(task)] == [list("abc")]
    assert [cases for cases, _ in Rehearsal().groups(task)] == [list(range(7)), list("abc")]
    assert [cases for cases, _ in Bic().groups(task)] == [list(range(1, 7)), list("bc")]


def test_bias_correction_finds_a_known_scale_and_offset():
    logits = torch.linspace(-5, 5, 200)
    assert bias_correction(logits, (0.5 * logits - 1).sigmoid()).tolist() == pytest.approx([0.5, -1], abs=0.01)


def test_the_papers_loss_is_linear_in_its_cross_entropy_weight(a_task):
    values = []
    for weight in (0, 1, 2):
        torch.manual_seed(0)
        (learner := PaperAtlas(weight)).begin(a_task)
        values.append(seeded_loss(learner))
    assert values[2] - values[1] == pytest.approx(values[1] - values[0], abs=1e-4)
    assert values[1] > values[0] + 0.01


def test_before_it_learns_the_papers_method_lays_the_prototype_on_the_located_gland(a_task):
    learner, (prototype,) = PaperAtlas(), a_task.prototypes
    learner.networks = Networks.with_weights(DEFAULT_SPEC, read_model().weights)
    image = a_task.sites[0][0].image
    with torch.no_grad():
        found = Box.around(learner.eval().gland(image, prototype))
    assert found.centre_mm.norm() < 4
    assert found.diameter_mm == pytest.approx(prototype.diameter_mm, rel=0.15)
