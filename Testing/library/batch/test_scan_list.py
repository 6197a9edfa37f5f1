import csv
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from library.hospital_files import quickly

from AtlasReplayLib import AtlasReplayError, csv_tables
from AtlasReplayLib.batch.finding import plan_batch
from AtlasReplayLib.batch.job import Options


def jobs_of(folder, content, options=None):
    (folder / "list.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return plan_batch(folder / "list.csv", options or Options()).jobs


@pytest.mark.parametrize(
    "content",
    [
        "scan,coil,psa\nx/ü.nii,surface,6.5\nb.nii,endorectal,\n",
        "\ufeffScan;Coil;PSA (ng/mL)\r\nx\\ü.nii;Surface;6,5\r\nb.nii;Endo-rectal coil;n/a\r\n",
        "sep=;\nScans;;\nExported in May, W3;;\n;;\nPSA;File name;Coil type\n6.5 ng/ml;x/ü.nii;SURFACE\n;;\n;b.nii;ERC",
        "id\tpath\tpsa_ng_ml\tcoil\tnote\r1\tx/ü.nii\t6.50\tsurface\tok\r\r2\tb.nii\t-\tendorectal\r",
        ' scan , coil , psa \n "x/ü.nii" , surface , "6,5"\n# second day\nscan,coil,psa\nb.nii, endorectal,,,\n',
    ],
)
def test_a_list_means_the_same_however_it_was_saved(tmp_path, content):
    found = [(job.path, job.options.coil, job.psa, job.problem) for job in jobs_of(tmp_path, content)]
    assert found == [(tmp_path / "x" / "ü.nii", "surface", 6.5, ""), (tmp_path / "b.nii", "endorectal", None, "")]


@quickly
@given(
    delimiter=st.sampled_from(",;\t|"),
    order=st.permutations(range(3)),
    names=st.lists(st.text("aZ9 ,;|'ü前=", min_size=1).map(lambda name: f"n{name}.nii"), min_size=1, max_size=4),
)
def test_any_names_survive_any_delimiter_and_column_order(delimiter, order, names):
    rows = [("scan", "psa", "remark"), *((name, index + 0.5, "a, b; c") for index, name in enumerate(names))]
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "list.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=delimiter).writerows([row[column] for column in order] for row in rows)
        jobs = plan_batch(Path(folder, "list.csv"), Options()).jobs
    assert [(job.path.name, job.psa) for job in jobs] == [row[:2] for row in rows[1:]]
    assert len({job.name.casefold() for job in jobs}) == len(jobs)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a.nii;body;4", "unknown coil 'body'"),
        ("a.nii;;high", "'high' is not a number"),
        ("a.nii;;-4", "'-4' is not a number"),
        ("a.nii;;<0.1", "'<0.1' is not a number"),
        ("a.nii;;1.234", "thousands or decimals"),
        ("a.nii;;45418", "PSA of 45418 is not possible"),
        (";surface;4", "scan cell is empty"),
    ],
)
def test_a_senseless_row_is_named_and_the_next_is_kept(tmp_path, row, cause):
    bad, good = jobs_of(tmp_path, f"scan;coil;psa\n{row}\nb.nii;;4\n")
    assert "line 2" in bad.problem and cause in bad.problem
    assert (good.problem, good.psa) == ("", 4)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no column headed 'scan'"),
        ("a.nii\nb.nii\n", "no column headed 'scan'"),
        ("scan\na.nii\n".encode("utf-16"), "CSV UTF-8"),
        ("scan,psa\n", "no scans"),
        ("scan,psa\na.nii,6,5\n", "line 2: more cells than headings"),
        ('scan,psa\n"a.nii,4\nb.nii,5\n', "Close its quotes"),
        ('scan,note\na.nii,"see\nb,\nc,\n', "line 2: a quote"),
        ('scan,note\na.nii,seen\nb.nii,"\nc.nii,"\nd.nii,\n', "line 3: a quote or ditto"),
        ("scan,psa\n,ng/L\na.nii,6500\n", "PSA in ng/L"),
        ("scan,PSA (2024),PSA (2025)\na.nii,4,5\n", "Head only the right one 'psa'"),
    ],
)
def test_an_ambiguous_list_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(AtlasReplayError, match=cause):
        jobs_of(tmp_path, content)


def test_an_oversized_list_is_refused_unread(tmp_path):
    with (tmp_path / "list.csv").open("wb") as file:
        file.truncate(csv_tables.MAX_TABLE_BYTES + 1)
    with pytest.raises(AtlasReplayError, match="too large"):
        plan_batch(tmp_path / "list.csv", Options())


def test_a_row_overrides_the_options_of_the_batch(tmp_path):
    jobs = jobs_of(tmp_path, "scan,coil,series,channel\na,endorectal,5,1\nb,,,\n", Options(coil="surface", series="4"))
    assert [job.options for job in jobs] == [
        Options("endorectal", series="5", channel=1),
        Options("surface", series="4"),
    ]


def test_outputs_of_scans_elsewhere_stay_inside_the_output_folder(tmp_path):
    jobs = jobs_of(tmp_path, f"scan\n../a/t2.nii\n../../a/t2.nii\n{tmp_path.parent / 'b' / 't2.nii'}\n..\n")
    assert len({job.name for job in jobs}) == 4
    assert not any(Path(job.name).is_absolute() or ".." in Path(job.name).parts for job in jobs)


def plan_of(folder, content):
    (folder / "list.csv").write_text(content, encoding="utf-8")
    return plan_batch(folder / "list.csv", Options())


@pytest.mark.parametrize("heading", ["tPSA", "PSA-Wert", "PSA at MRI", "Total PSA", "PSA (total) [µg/L]", "Gesamt-PSA"])
def test_the_total_psa_is_used_and_the_free_one_is_named(tmp_path, heading):
    plan = plan_of(tmp_path, f"scan,PSA (free),{heading}\na.nii,1.2,8.9\n")
    assert plan.jobs[0].psa == 8.9
    assert len(plan.notes) == 1 and "'PSA (free)' was not used" in plan.notes[0]


@pytest.mark.parametrize(
    "heading", ["PSA (% free)", "PSA %", "PSA (density)", "PSAD", "PSA [date]", "PSA (ng/L)", "fPSA", "f/t PSA"]
)
def test_no_other_quantity_is_taken_for_the_psa(tmp_path, heading):
    plan = plan_of(tmp_path, f"scan,{heading}\na.nii,12\n")
    assert plan.jobs[0].psa is None
    assert repr(heading) in plan.notes[0]


def test_rows_without_data_are_counted_and_no_scan_is_lost(tmp_path):
    (tmp_path / "total").mkdir()
    rows = ["no,scan,psa,note", ",,ng/mL,", '# 1,a.nii,4,"two\nlines, too"', "# later", ",total,5,", "Mean,,4.5,"]
    plan = plan_of(tmp_path, "\n".join(rows))
    assert [(job.label, job.psa) for job in plan.jobs] == [("a.nii", 4), ("total/", 5)]
    assert [(each.input, each.reason) for each in plan.passed_over] == [
        ("line 2", "a row of units"),
        ("line 5", "a comment"),
        ("line 7", "a row of totals"),
    ]


def test_another_encoding_is_named_where_it_matters(tmp_path):
    (tmp_path / "Müller.nii").touch()
    odd, plain = jobs_of(tmp_path, "scan,note\nMüller.nii,\nb.nii,größer\n".encode("cp1252"))
    assert "Windows-1252" in odd.problem and not plain.problem
