"""The paper's experiments. Each writes its tables and plots into the study's folder, and returns its main table."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from AtlasReplayLib.learning.history import MEMBERSHIP_TESTS
from AtlasReplayLib.learning.metrics import auc
from AtlasReplayLib.segmentation.model_file import read_model
from AtlasReplayLib.study import plots
from AtlasReplayLib.study.methods import METHODS, Baseline, Method, Product
from AtlasReplayLib.study.paper_method import PaperAtlas
from AtlasReplayLib.study.penalties import Ewc, RWalk
from AtlasReplayLib.study.result_tables import Table, written
from AtlasReplayLib.study.setup import Stage, Study
from AtlasReplayLib.study.transfer import Scores, backward_transfer, forward_transfer, largest_fall, paired_gap

_LAMBDAS = (0.4, 1.1, 1.7, 2.2)
# At this loss's scale the paper's lambdas hold the weights weakly, EWC's not at all, so larger ones are tried too.
_LARGER_LAMBDAS = {"ewc": (1_000, 100_000), "rwalk": (100,)}


def continual(study: Study, names: Sequence[str], seeds: int = 1, with_forward: bool = True) -> Table:
    """Table 2, and figures 6 and 7."""
    methods, studies = [METHODS[name] for name in names], study.repeats(seeds)
    rows = [_summary_row(studies, method, with_forward) | _membership(studies, method) for method in methods]
    if Product.name in names:
        rows = [row | _against_default(studies, method) for row, method in zip(rows, methods, strict=True)]
        written(_own_checks(studies), study.folder / "finetunings.csv")
    table = written(rows, study.folder / "summary.csv")
    finals = {method.name: _matrices(studies, method).mean(axis=0)[-1] for method in methods}
    plots.radar(finals, study.names, study.folder / "radar.png")
    site = len(study.sites) // 2 if len(study.sites) > 2 else 0
    shown = study.test_scans(site)[0]
    masks = {
        method.name: [method.segmenter(study, stages)(shown.scan.image, site) for stages in _growing(study)]
        for method in methods
    }
    plots.masks_over_time(shown, masks, study.names, study.folder / "masks-over-time.png")
    return table


def prototypes(study: Study) -> Table:
    """Figure 8: each model is made to use each prototype on each site."""
    last = _growing(study)[-1]
    models = {
        "atlas-replay-paper": (METHODS["atlas-replay-paper"], last),
        "atlas-replay": (Product(), last),
        # Its prototypes are plain averages. Those that fine-tuning adds borrow their shape, and so differ less.
        "atlas-replay, joint": (Product(), [study.all_sites]),
    }
    scores = {
        title: {name: method.scores(study, stages, site) for site, name in enumerate(study.names)}
        for title, (method, stages) in models.items()
    }
    return _by_site(study, scores, ("method", "prototype"), "prototypes")


def loss(study: Study) -> Table:
    """Table 4: the paper's loss with three weights of cross-entropy, beside a U-Net, all trained on every site."""
    methods = [Baseline(f"cross-entropy-{weight}", partial(PaperAtlas, weight)) for weight in (0, 1, 2)]
    named = {**{method.name: method for method in methods}, "u-net": METHODS["sequential"], Product.name: Product()}
    scores = {name: method.scores(study, [study.all_sites]) for name, method in named.items()}
    return _by_site(study, {"all sites": scores}, ("trained_on", "method"), "loss")


def one_site(study: Study) -> Table:
    """Figure 9: trained on one site and tested on all."""
    methods = {"u-net": "sequential", "atlas-replay-paper": "atlas-replay-paper", "atlas-replay": "atlas-replay"}
    scores = {
        title: {name: METHODS[method].alone(study, site) for site, name in enumerate(study.names)}
        for title, method in methods.items()
    }
    return _by_site(study, scores, ("method", "trained_on"), "one-site")


def lambdas(study: Study) -> Table:
    """Table 5."""
    rows = []
    for name, learner, published in (("ewc", Ewc, 2.2), ("rwalk", RWalk, 1.7)):
        for strength in (*_LAMBDAS, *_LARGER_LAMBDAS[name]):
            title = name if strength == published else f"{name}-{strength}"
            method = Baseline(title, partial(learner, strength), begins_as=name)
            rows.append(_summary_row([study], method, with_forward=True) | {"method": name, "lambda": strength})
    return written(rows, study.folder / "lambdas.csv")


def _growing(study: Study) -> list[list[Stage]]:
    """Return the stages that have been learned at each point in time."""
    return [[(site,) for site in range(last + 1)] for last in range(len(study.sites))]


def _matrices(studies: Sequence[Study], method: Method) -> np.ndarray:
    """Return Dice by seed, stage and site."""
    return np.array([[list(map(np.mean, method.scores(one, stages))) for stages in _growing(one)] for one in studies])


def _summary_row(studies: Sequence[Study], method: Method, with_forward: bool) -> dict[str, object]:
    by_seed, names = _matrices(studies, method), studies[0].names
    dice = by_seed.mean(axis=0)
    rows = [{"after": name, **dict(zip(names, row, strict=True))} for name, row in zip(names, dice, strict=True)]
    written(rows, studies[0].folder / f"dice-{method.name}.csv")
    by_site = {"dice": dice[-1], "bwt": backward_transfer(dice)}
    if with_forward:
        alone = [float(np.mean([method.alone(one, site)[site] for one in studies])) for site in range(1, len(dice))]
        by_site["fwt"] = forward_transfer(dice, alone)
    row: dict[str, object] = {"method": method.name}
    for name, values in by_site.items():
        row |= {name: values.mean(), f"{name}_std": values.std()}
    return row | {"seed_range": np.ptp(by_seed[:, -1].mean(axis=1)), "largest_fall": max(map(largest_fall, by_seed))}


def _membership(studies: Sequence[Study], method: Method) -> dict[str, object]:
    """Return how well Dice tells each later site's training scans from its test scans, just after it is learned."""
    figures = []
    for study in studies:
        for site, models in enumerate(pairwise(_growing(study)), 1):
            members = np.array([method.member_scores(study, stages, site) for stages in models])
            others = np.array([method.scores(study, stages)[site] for stages in models])
            figures.append([auc(members[1], others[1]), auc(members[1] - members[0], others[1] - others[0])])
    return dict(zip(("membership", "membership_change"), np.mean(figures, axis=0), strict=True))


def _own_checks(studies: Sequence[Study]) -> Table:
    """Return what each of the default's fine-tunings reported of itself."""
    rows: Table = []
    for study in studies:
        history = read_model(Product().learn(study, _growing(study)[-1])).history
        for site, entry in zip(study.names[1:], history[1 - len(study.names) :], strict=True):
            aucs = {f"auc_{test}": (entry["membership"] or {}).get(test, "") for test in MEMBERSHIP_TESTS}
            rows.append({"seed": study.seed, "site": site, "gain": entry["gain"], **entry["held_back"], **aucs})
    return rows


def _against_default(studies: Sequence[Study], method: Method) -> dict[str, object]:
    def over_seeds(one: Method) -> Scores:
        finals = (one.scores(study, _growing(study)[-1]) for study in studies)
        return [np.mean(site, axis=0).tolist() for site in zip(*finals, strict=True)]

    gap, error = paired_gap(over_seeds(method), over_seeds(Product()))
    return {"gap": gap, "gap_se": error}


def _by_site(study: Study, scores: dict[str, dict[str, Scores]], headings: tuple[str, str], stem: str) -> Table:
    """`headings` say what the outer and the inner keys of `scores` are."""
    rows: Table = []
    for group, members in scores.items():
        for name, sites in members.items():
            means = [np.mean(site) for site in sites]
            cells = zip([*headings, *study.names, "mean"], [group, name, *means, np.mean(means)], strict=True)
            rows.append(dict(cells))
    plots.dots_by_site(scores, study.names, headings[1].replace("_", " "), study.folder / f"{stem}.png")
    return written(rows, study.folder / f"{stem}.csv")
