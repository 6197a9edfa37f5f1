"""The privacy study of table 3: which of three scans went into this prototype?"""

import json
from itertools import product
from pathlib import Path

import numpy as np

from AtlasReplayLib.atlas.privacy import FEWEST_MEMBERS, likenesses
from AtlasReplayLib.atlas.prototype import Prototype
from AtlasReplayLib.csv_tables import read_table
from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.files import explained_reading
from AtlasReplayLib.learning.cohort_prototypes import member, nearest, plain_prototype, private_prototype
from AtlasReplayLib.names import PROTOTYPE_SCANS
from AtlasReplayLib.study.plots import figure_for
from AtlasReplayLib.study.result_tables import Table, written
from AtlasReplayLib.study.setup import Study

LETTERS = "ABC"
_KINDS = ("plain", "private")
_SHEETS_PER_KIND_AND_SITE = 5
_KEY = "sheets"


def write_sheets(study: Study) -> Table:
    """Write the sheets, a blank form and the hidden key. Return the automatic check's score on the same sheets."""
    for name, site in zip(study.names, study.sites, strict=True):
        if len(site.cases) < FEWEST_MEMBERS + 2:
            raise AtlasReplayError(f"Sheets need {FEWEST_MEMBERS + 2} training scans of {name}. Add some.")
    key = study.remembered(_KEY, lambda: _drawn_sheets(study))
    form = study.folder / "sheets" / "answers.csv"
    if not form.exists():
        written([{"sheet": number, "answer": ""} for number in sorted(map(int, key))], form)
    return written(
        _scored("automatic", key, {n: sheet["automatic"] for n, sheet in key.items()}), study.folder / "privacy.csv"
    )


def score_answers(folder: Path, forms: list[Path]) -> Table:
    """Score readers' forms. A sheet without an answer is left out."""
    path = folder / "work" / f"{_KEY}.json"
    with explained_reading(path):
        key = json.loads(path.read_bytes())
    table = []
    for form in forms:
        answers: dict[str, str] = {}
        for row in read_table(form, {"sheet": "sheet( number)?", "answer": "answer|choice"}).rows:
            number, answer = f"{row.number('sheet') or 0:g}", row.cells["answer"].upper()
            if number not in key or number in answers or answer not in ("", *LETTERS):
                raise row.problem(f"name each sheet from 1 to {len(key)} once, and answer A, B or C.")
            answers[number] = answer
        if not any(answers.values()):
            raise AtlasReplayError(f"{form} holds no answer. Write A, B or C in its answer column.")
        table += _scored(form.stem, key, answers)
    return table


def choice_metrics(right: int, count: int) -> dict[str, float]:
    """Each sheet is three yes-or-no decisions, so a wrong pick is one false positive and one false negative."""
    wrong = count - right
    true_negatives = 2 * count - wrong
    return {
        "sensitivity": right / count,
        "specificity": true_negatives / (2 * count),
        "precision": right / count,
        "mcc": (right * true_negatives - wrong**2) / (2 * count**2),
    }


def _scored(reader: str, key: dict[str, dict[str, str]], answers: dict[str, str]) -> Table:
    table: Table = []
    for kind in _KINDS:
        hits = [answer == key[n]["member"] for n, answer in answers.items() if answer and key[n]["kind"] == kind]
        if hits:
            table.append(
                {"reader": reader, "prototype": kind, "sheets": len(hits), **choice_metrics(sum(hits), len(hits))}
            )
    return table


def dealt(case_count: int, random: np.random.Generator) -> tuple[list[int], list[int]]:
    """Return the members of one sheet's prototype and the three scans that it shows. The first member is shown.

    Every sheet gets its own prototype. With a fixed one, a small site's few other scans would be on all its sheets,
    and a reader could answer by elimination.
    """
    order = random.permutation(case_count).tolist()
    return order[2 : 2 + PROTOTYPE_SCANS], random.permutation(order[:3]).tolist()


def _drawn_sheets(study: Study) -> dict[str, dict[str, str]]:
    random = np.random.default_rng(study.seed)
    wanted = list(product(zip(study.sites, study.prototypes, strict=True), _KINDS)) * _SHEETS_PER_KIND_AND_SITE
    (study.folder / "sheets").mkdir(exist_ok=True)
    key = {}
    for number, place in enumerate(random.permutation(len(wanted)), 1):
        (site, own), kind = wanted[place]
        members, shown = dealt(len(site.cases), random)
        prototype = plain_prototype(own.name, own.coil, [site.cases[index] for index in members], own.grid)
        if kind == "private":
            donor = nearest(prototype, [other for other in study.prototypes if other is not own])
            prototype = private_prototype(prototype, donor)
        scans = [member(site.cases[index], own.grid) for index in shown]
        _draw(prototype, scans, study.folder / "sheets" / f"sheet-{number}.png")
        picked = likenesses(prototype, scans)[:, 0].argmax()
        key[str(number)] = {"kind": kind, "member": LETTERS[shown.index(members[0])], "automatic": LETTERS[picked]}
        study.progress("Drawing sheets", number, len(wanted))
    return key


def _draw(prototype: Prototype, scans: list[np.ndarray], path: Path) -> None:
    with figure_for(path, (12, 3.6)) as figure:
        figure.suptitle(f"{path.stem}: which scan went into the prototype?")
        for axes, title, channels in zip(
            figure.subplots(1, 4), ["Prototype", *LETTERS], [prototype.channels, *scans], strict=True
        ):
            axes.imshow(channels[0, channels.shape[1] // 2], cmap="gray", vmin=0, vmax=2.5)
            axes.set(title=title, xticks=[], yticks=[])
