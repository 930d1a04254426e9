"""What the commands write: nothing is overwritten, left behind or run as a formula."""

import csv
import io
import resource
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from annoshift import InputError
from annoshift.report import spreadsheets


@pytest.mark.parametrize("command", ["diagnose", "reread", "align", "demo", "schema"])
def test_every_commands_help(command, run):
    ran = run(command, "--help")
    assert (ran.code, ran.out.split()[:3]) == (0, ["usage:", "annoshift", command])


@pytest.mark.parametrize("flag", ["--label", "--cut", "--group"])
def test_a_flag_with_two_values_stops(flag, pair, run):
    ran = run(*pair[:3], flag, "1", flag, "2")
    assert ran.code == 2 and f"{flag} is given twice" in ran.err


@pytest.mark.parametrize(("name", "kind"), [("scan.png", "PNG"), ("IM0001", "TIFF")])
def test_no_report_replaces_an_image(name, kind, pair, run):
    Image.new("L", (8, 8)).save(name, kind)
    before = Path(name).read_bytes()
    assert run(*pair, "--html", name).code == 2
    assert Path(name).read_bytes() == before


def test_of_two_writers_only_the_first_gets_the_name(tmp_path):
    paths = [spreadsheets.destination(tmp_path / "aligned.csv", spreadsheets.SHEETS) for _ in "12"]
    spreadsheets.write(paths[0], "first")
    with pytest.raises(InputError, match="never overwritten"):
        spreadsheets.write(paths[1], "second")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"aligned.csv": "first"}


def test_a_workbook_that_does_not_fit_leaves_nothing(pair, run, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    ran = subprocess.run(
        [
            sys.executable,
            "-B",
            "-m",
            "annoshift",
            "align",
            *pair[1:],
            "--trust-model",
            "--out=scratch/aligned.xlsx",
        ],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)),
    )
    assert (
        ran.returncode == 2
        and "aligned.xlsx can't be written" in ran.stderr
        and "Traceback" not in ran.stderr
    )
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_no_cell_is_a_formula_however_the_sheet_is_split(separator, tmp_path):
    cells = ["a;=1+1", 'a;"=1+1', "a\t@SUM(1)", "a\n+cmd", " =1", "-x", "a-b", "-5", "a;-5"]
    spreadsheets.write(path := tmp_path / "sheet.csv", pd.DataFrame({"n": 1, "=note": cells}))
    split = csv.reader(io.StringIO(path.read_text()), delimiter=separator)
    assert {cell for row in split for cell in row if cell.lstrip().startswith(tuple("=+-@"))} <= {"-5"}
    assert pd.read_csv(path).iloc[:, 1].map(spreadsheets.unguarded).tolist() == cells


def test_our_own_escaped_sheet_is_read_back(pair, run):
    for name in pair[1:3]:
        table = pd.read_csv(name).rename(columns={"label": "+label"})
        table.assign(**{"@id": [f"-{name[0]};=x{k}" for k in table.index]}).to_csv(name, index=False)
    words = *pair[1:3], "--label", "+label", "--id", "@id"
    assert run("reread", *words).code == 0
    sheet = pd.read_csv("reread.csv")
    sheet.assign(**{sheet.columns[-1]: [0, 1] * 100}).to_csv("reread.csv", index=False)
    ran = run("diagnose", *words, "--reread", "reread.csv")
    assert ran.code == 0 and "200 re-reads" in ran.out, ran.err
