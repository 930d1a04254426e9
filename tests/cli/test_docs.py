"""The docs' examples, run as they are printed, on synthetic data under the names that they use."""

import json
import re
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image

import annoshift
from annoshift.cli.demo import history, ratings

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *(path.relative_to(ROOT).as_posix() for path in sorted(ROOT.glob("docs/**/*.md")))]
# These need the study's results, and tests/study runs their like.
OF_THE_STUDY = ("mlflow", "results/")
# The others' examples are of real data, and have a test each.
MANUAL = [
    page for page in PAGES if not page.startswith(("docs/benchmarks/", "docs/tutorial", "docs/outlines"))
]
# A program that follows a release's docs keeps working.
MANUAL += [path.relative_to(ROOT).as_posix() for path in sorted(ROOT.glob("tests/stored/interface/*.md"))]
CONTINUED = {"docs/rereads.md": "docs/align.md"}  # the second page needs the first one's sheet
FINDING = {
    "docs/raters.md": lambda result: result.raters["Dee"],
    "docs/drift.md": lambda result: result.changes[0],
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("annoshift ")]


def scripts(page):
    return [block for block in blocks(page, "python") if not any(word in block for word in OF_THE_STUDY)]


def assert_quoted(block, output):
    for passage in block.split("[...]"):
        assert " ".join(passage.split()) in " ".join(output.split())


@pytest.fixture
def tables(run):
    """Three sites, of which Leiden gives a 2 sooner. `second` is a simulated reader's grade, by case."""
    rng, made = np.random.default_rng(0), {"second": np.zeros(1200, int)}
    for name, cut, first in (("delft", 0.0, 0), ("leiden", -0.8, 400), ("gouda", 0.0, 800)):
        severity, rows = rng.normal(size=400), first + np.arange(400)
        table = pd.DataFrame(
            {"case": rows, "patient": [f"{name}{k // 2}" for k in rows], "age": 60 + rows % 9}
        )
        table = table.assign(x=rng.normal(severity, 0.4), grade=np.searchsorted([-1, cut, 1], severity))
        made[name] = table.assign(biopsy=pd.Series(severity > 0)[::3] * 1)
        made[name].to_csv(f"{name}.csv", index=False)
        made["second"][rows] = np.searchsorted([-1, 0, 1], severity + 0.2)
    made["leiden"].to_excel("leiden.xlsx", index=False)
    made["leiden"][["case"]].assign(grade=made["second"][400:800])[:100].to_csv("regraded.csv", index=False)
    made["all"] = pd.concat(made[name].assign(site=name) for name in ("delft", "leiden", "gouda"))
    made["all"].to_csv("all.csv", index=False)
    ratings().to_csv("ratings.csv", index=False)
    ratings().pivot(index="case", columns="rater", values="grade").to_excel("wide.xlsx")
    history()[::3].reset_index(drop=True).rename(index=lambda row: row + 2000).to_csv(
        "archive.csv", index_label="case"
    )
    made["second"] = np.r_[
        made["second"], np.zeros(800, int), (4.8 - history()["joint_space_mm"][::3]).clip(0, 4).astype(int)
    ]
    return made


def write_images(tables):
    """The first cases of two sites as folders of small pictures, and all.csv as their manifest."""
    rng, table = np.random.default_rng(1), tables["all"].query("case % 400 < 30 and site != 'gouda'")
    paths = [f"{row.site}/{row.grade}/{row.case}.png" for row in table.itertuples()]
    for path, x in zip(paths, table["x"], strict=True):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.normal(128 + 30 * x, 20, (32, 32)).clip(0, 255).astype(np.uint8)).save(path)
    table[["site", "grade", "patient", "age"]].assign(path=paths).to_csv("all.csv", index=False)


def fill_in(path, second):
    if path.endswith(".csv"):
        sheet = pd.read_csv(path)
        return sheet.assign(grade=second[sheet["case"]]).to_csv(path, index=False)
    book = openpyxl.load_workbook(path)
    for row in book.active.iter_rows(min_row=2):
        row[-1].value = int(second[int(row[1].value)])
    return book.save(path)


@pytest.mark.parametrize(
    "page", [page for page in MANUAL if commands(page) and page not in CONTINUED.values()]
)
def test_a_pages_commands(page, run, tables, request, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mlflow.db")
    if page == "docs/images.md":
        write_images(tables)
    for command in commands(page) + (commands(CONTINUED[page]) if page in CONTINUED else []):
        if "--scheduler" in command:
            command[command.index("--scheduler") + 1] = request.getfixturevalue("cluster").address
        ran = run(*command)
        assert (ran.code, bool(ran.out)) == (0, True), ran.err
        if command[0] == "reread":
            fill_in(re.search(r"Give them (\S+),", ran.out)[1], tables["second"])
        if "--reread" in command or "--paired" in command:
            assert re.search(r"ettled: the \d+ re-reads|by the re-reads is|the same 100 cases", ran.out)


@pytest.mark.parametrize("page", [page for page in MANUAL if scripts(page)])
def test_a_pages_python(page, tables):
    a, b = tables["delft"], tables["leiden"]
    names = {"a": a, "b": b, "c": tables["gouda"], "table": tables["all"], "patients": b["patient"]}
    names |= {"X_a": a[["x"]], "y_a": a["grade"], "X_b": b[["x"]], "y_b": b["grade"]}
    names["fill_in"] = lambda path: fill_in(path, tables["second"])
    for script in scripts(page):
        exec(re.sub(r"# .* fills in .* of (\S+)", r"fill_in('\1')", script), names)
    assert FINDING.get(page, lambda result: result.annotation)(names["result"]).kind == "higher"


def test_the_demos_answer(run):
    assert_quoted(blocks("README.md", "text")[0], run("demo", "--json", "result.json").out)


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)", (ROOT / page).read_text("utf-8")
    ):
        file = (ROOT / page).parent / target if target else ROOT / page
        assert file.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs/update_reference.py"))
    assert script["PAGE"].read_text("utf-8") == script["current"](), "run python docs/update_reference.py"


def test_the_tutorial(shared, run):
    shutil.copy(shared / "raters/convabuse.csv", ".")
    names, said, drawn = {}, "", False
    page = (ROOT / "docs/tutorial.md").read_text("utf-8")
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(block, names)
        elif language == "sh":
            ran = run(*shlex.split(block)[1:])
            assert ran.code == 0, ran.err
            said, drawn = ran.out, "--reread" in block
        elif drawn:  # another processor's last digits can draw other cases
            assert_quoted(*(re.sub(r"\d+", "0", text) for text in (block, said)))
        else:
            assert_quoted(block, said)


def test_the_real_outlines(shared, run):
    folder, page = shared / "outlines/bubil", "docs/outlines.md"
    table = pd.read_csv(folder / "manifest.csv")
    table = table.assign(
        path=[folder / name for name in table["image"]], mask=[folder / name for name in table["mask"]]
    )
    first, second, third = (table[table["rater"] == f"Expert{k}"][["path", "mask"]] for k in (1, 2, 3))
    first.to_csv("expert1.csv", index=False)
    second.to_csv("expert2.csv", index=False)
    command, _, printed = blocks(page, "console")[0].partition("\n")
    assert_quoted(printed, run(*shlex.split(command)[2:]).out)
    exec(blocks(page, "python")[0], {"annoshift": annoshift})

    third[::2].to_csv("north.csv", index=False)
    second[1::2].to_csv("south.csv", index=False)
    drawing, measuring = commands(page)
    assert run(*drawing).code == 0
    by_pixels = {Image.open(path).tobytes(): mask for path, mask in first.itertuples(index=False)}
    for image in Path("reread-images").iterdir():
        shutil.copy(by_pixels[Image.open(image).tobytes()], Path("reread-masks", image.name))
    size = json.loads(run(*measuring, "--json", "-").out)["outlines"]["size"]
    assert size["measured"] and 0 < size["bounds"]["low"] < 0.13 < size["bounds"]["high"]


def test_the_real_raters(shared, run):
    shutil.copy(shared / "raters/convabuse.csv", ".")
    page = "docs/benchmarks/raters.md"
    shutil.copy(shared / "raters/hanna.csv", ".")
    for command, block in zip(commands(page), blocks(page, "text"), strict=True):
        assert_quoted(block, run(*command).out)


def test_the_real_questions(shared, run):
    table = pd.read_csv(shared / "raters/convabuse.csv", keep_default_na=False)
    first, second = (table["rater"] == f"Annotator{number}" for number in (5, 7))
    table[first | second].to_csv("two.csv", index=False)
    table[np.where(pd.factorize(table["item"])[0] % 2, second, first)].to_csv("apart.csv", index=False)
    page = "docs/benchmarks/subgroups.md"
    for command, block in zip(commands(page), blocks(page, "text"), strict=True):
        assert_quoted(block, run(*command).out)


def test_the_real_years(shared):
    sales = pd.read_csv(shared / "sites/houses_by_year.csv")
    year, price = sales.pop("site").str[1:], sales.pop("value")
    for block, bar in zip(blocks("docs/benchmarks/drift.md", "text"), (180_000, 150_000), strict=True):
        dear = price > np.where(year >= "2009", bar, 180_000)
        assert_quoted(
            block, str(annoshift.drift(sales.assign(year=year, dear=dear), time="year", label="dear"))
        )


def test_the_four_hospitals(shared, run):
    page = "docs/benchmarks/hospitals.md"
    flags = shlex.split(
        re.search(r"(--names.*) \"\$@\"", blocks(page, "sh")[0], re.DOTALL)[1].replace("\\\n", "")
    )
    files = [
        shared / f"heart/processed.{name}.data" for name in ("cleveland", "hungarian", "switzerland", "va")
    ]
    stopped, answered = blocks(page, "text")
    assert_quoted(stopped, run("diagnose", *files, *flags).err)
    ran = run("diagnose", *files, *flags, "--cut", "1")
    assert_quoted(answered, ran.out + ran.err)
    fewer = run(
        "diagnose", *files, *flags, "--cut=1", "--ignore=ca,thal,slope,chol", "--case-mix=age,sex"
    ).out
    assert re.search(r"Long Beach .* corrected; then prevalence shift", fewer)
    assert re.search(r"Hungary .* Inputs differ, not correctable", fewer)
