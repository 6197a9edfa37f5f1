"""A fine-tuning's report as one offline page. It shows scans, so it is a file apart from the model."""

import base64
from dataclasses import replace
from html import escape
from pathlib import Path
from string import Template

from AtlasReplayLib.export.picture import encode_jpeg
from AtlasReplayLib.learning import history
from AtlasReplayLib.learning.cohort.cohort import Cohort, LabelledScan
from AtlasReplayLib.learning.comparison import CaseTrials, Comparison
from AtlasReplayLib.learning.trial import Trial
from AtlasReplayLib.masks.terminology import GLAND, Structure

_WORST_SHOWN = 3
_PANEL_PIXELS = 300
_REFERENCE = Structure("Reference", rgb=(255, 214, 0))


def encode_page(report: history.FinetuningReport, comparison: Comparison, cohort: Cohort, plot: bytes) -> bytes:
    cases = list(zip(cohort.entries, comparison.cases, strict=True))
    ranked = sorted(cases, key=lambda pair: pair[1].unseen.dice)[:_WORST_SHOWN]
    hardest_hit = min(cases, key=lambda pair: pair[1].unseen.dice - pair[1].before.dice)
    ranked += [hardest_hit] * all(entry is not hardest_hit[0] for entry, _ in ranked)
    lines = (history.verdict_line, history.gain_line, history.forgetting_line, history.privacy_line)
    tests = "".join(
        _row(history.MEMBERSHIP_TESTS[name], f"{100 * auc:.0f}") for name, auc in (report.membership or {}).items()
    )
    page = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8")).substitute(
        {line.__name__: escape(line(report)) for line in lines},
        title=escape(", ".join(report.scans)),
        tone="good" if report.better else "doubt",
        notes="".join(f"<p>{escape(note)}</p>" for note in report.notes),
        plot=_image(plot, "png", "Dice before and after, case by case"),
        cases="".join(
            _dice_row(f"{number}. {entry.name}", case.before.dice, case.unseen.dice)
            for number, (entry, case) in enumerate(cases, 1)
        ),
        overlays="".join(_overlays(cohort.load(entry), case) for entry, case in ranked),
        earlier="".join(_dice_row(name, pair.before, pair.after) for name, pair in report.earlier.items()),
        tests=tests and f"<table><tr><th>Test<th>Right in 100{tests}</table>",
        model_rgb=GLAND.rgb,
        reference_rgb=_REFERENCE.rgb,
    )
    return page.encode("utf-8", "backslashreplace")


def _overlays(labelled: LabelledScan, case: CaseTrials) -> str:
    def figure(title: str, trial: Trial) -> str:
        if not (found := trial.segmentation):
            return f"<p>{title}: no gland was found.</p>"
        both = replace(found, segments=(replace(labelled.truth.gland, structure=_REFERENCE), found.gland))
        picture = _image(encode_jpeg(both, labelled.scan, _PANEL_PIXELS), "jpeg", "The outlines in three planes")
        return f"<figure><figcaption>{title}: Dice {trial.dice:.3f}</figcaption>{picture}</figure>"

    return f"<h3>{escape(labelled.name)}</h3>{figure('Before', case.before)}{figure('After', case.unseen)}"


def _dice_row(title: str, before: float, after: float) -> str:
    return _row(title, f"{before:.3f}", f"{after:.3f}", f"{after - before:+.3f}")


def _row(*cells: str) -> str:
    return "<tr>" + "".join(f"<td>{escape(cell)}" for cell in cells)


def _image(content: bytes, kind: str, about: str) -> str:
    return f'<img src="data:image/{kind};base64,{base64.b64encode(content).decode()}" alt="{about}">'
