"""The page and the figures. The page is opened in a real browser."""

from dataclasses import replace

import pytest
from PIL import Image

import annoshift
from annoshift import Comparisons
from annoshift.report.prose.answer import answer
from annoshift.study.degrade import degrade
from annoshift.study.phantoms import draw_phantoms

A4_TEXT_WIDTH = 673  # pixels, within the page's margins
SECTIONS = [
    "Grading or case mix?",
    "How the verdict was reached",
    "The three diagnostics",
    "What else could explain it",
    "What was assumed",
    "What to do next",
    "To repeat this",
]
FIGURE_TEXT = """async () => (await Promise.all([...document.images].map(async image => {
    const bytes = Uint8Array.from(atob(image.src.split(",")[1]), c => c.charCodeAt(0));
    const svg = new DOMParser().parseFromString(new TextDecoder().decode(bytes), "image/svg+xml");
    return [...svg.querySelectorAll("text")].map(text => text.textContent.trim());
}))).flat()"""


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a page, and afterwards checks that it asked for nothing else and logged no error."""
    page, problems = browser.new_page(), []
    file = tmp_path / "report.html"
    page.on(
        "request", lambda r: r.url == file.as_uri() or r.url.startswith("data:") or problems.append(r.url)
    )
    page.on("console", lambda message: problems.append(message.text))

    def show(html):
        file.write_text(html, encoding="utf-8")
        page.goto(file.as_uri())
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        return page

    yield show
    page.close()
    assert problems == []


def overflows(page):
    return page.evaluate(
        "[document.documentElement, ...document.querySelectorAll('.scroll')]"
        ".some(box => box.scrollWidth > box.clientWidth + 1)"
    )


def test_the_page_has_the_answer_first_and_every_section(opened, result_of):
    result = result_of("one_boundary")
    page = opened(result.to_html())
    assert page.locator(".answer p").all_text_contents()[1:] == [
        line.replace("`", "") for line in answer(result)
    ]
    assert [title for title in page.locator("h2").all_text_contents() if title in SECTIONS] == SECTIONS
    assert page.locator("ol li").count() == len(result.path)
    assert {"Labels against severity", "1 against 2", "Has the case mix"} <= set(page.evaluate(FIGURE_TEXT))
    assert (
        page.inner_text("#repeat") == "annoshift.diagnose(a, b, label='y', names=['Delft', 'Leiden'], seed=0)"
    )
    assert page.pdf(format="A4").startswith(b"%PDF")


@pytest.mark.parametrize("case", ["markup", "many", "paired", "few_rows", "merged_classes", "continuous"])
def test_nothing_is_cut_off_in_print(case, opened, result_of):
    page = opened(result_of(case).to_html())
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 1000})
    assert not overflows(page)


@pytest.mark.parametrize("view", ["to_html", "_repr_html_"])
def test_markup_in_names_stays_text(view, opened, result_of):
    result = result_of("markup")
    page = opened(f'<meta charset="utf-8">{getattr(result, view)()}')
    assert page.locator("script, hr, i, img:not([src^='data:'])").count() == 0
    assert page.title() not in ("ran", "1")
    text = page.text_content(".annoshift")
    for name in (result.a.name, result.b.name, result.columns[0].name, "<b>ill</b>", "Set aside '<hr>'"):
        assert name in text
    assert any(shown.endswith("$a_{$ 東京") for shown in page.evaluate(FIGURE_TEXT))


def test_the_notebook_view_styles_nothing_outside_itself(opened, result_of):
    page = opened(f"<h2 id='theirs'>Notes</h2>{result_of('many')._repr_html_()}")
    assert page.evaluate("getComputedStyle(theirs).borderBottomWidth") == "0px"
    assert "Leiden (higher)" in page.inner_text(".annoshift")


def test_the_page_stays_under_a_megabyte_at_the_limits(result_of):
    one = result_of("one_boundary")
    one = replace(one, warnings=("w" * 5000,) * 50)
    names = [f"{number} {'名' * 5000}" for number in range(199)]
    many = Comparisons("Delft", {name: replace(one, b=replace(one.b, name=name)) for name in names})
    html = replace(many, settings={"features": names}).to_html()
    assert len(html.encode()) < 1_000_000
    assert all(f">{number} 名" in html for number in range(199))
    assert "have no section below" in html


def test_the_same_result_gives_the_same_page(result_of):
    assert result_of("paired").to_html() == result_of("paired").to_html()


@pytest.mark.filterwarnings("ignore:Glyph")
def test_every_kind_of_result_has_a_figure_that_a_notebook_shows(any_result):
    assert any_result.plot()._repr_png_().startswith(b"\x89PNG")


def test_the_curves_are_each_domains_labels(result_of):
    result = result_of("annotation")
    delft, leiden = (line.get_ydata() for line in result.plot().axes[0].lines)
    assert list(delft) == [band.label.value for band in result.evidence.severity.curve_a]
    assert leiden[4] > delft[4] + 0.3


def test_the_forest_plot_draws_each_interval_in_its_domains_row(result_of):
    result = result_of("many")
    (axes,) = result.plot().axes
    rows = [label.get_text() for label in axes.get_yticklabels()]
    drawn = {rows[line.get_ydata()[0]]: tuple(line.get_xdata()) for line in axes.lines[1:]}
    known = {name: one.bounds for name, one in result.comparisons.items()}
    assert drawn == {name: (100 * gap.low, 100 * gap.high) for name, gap in known.items()}


@pytest.fixture(scope="module")
def image_folders(tmp_path_factory):
    """Synthetic radiographs by label. The second site's are blurred and faded.

    It takes a few hundred a side to show that a correction worked.
    """
    root, (images, table) = tmp_path_factory.mktemp("sites"), draw_phantoms(400, seed=4)
    small = images[:, 32:128:2, 32:128:2]
    small[400:] = degrade(small[400:], blur=1.2, contrast=0.7)
    for row, (picture, grade) in enumerate(zip(small, table["grade"], strict=True)):
        folder = root / ("Delft", "Leiden")[row // 400] / str(int(grade >= 2))
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(folder / f"{row}.png")
    return root / "Delft", root / "Leiden"


@pytest.mark.parametrize("show", [False, True])
def test_the_page_shows_means_and_spectra_and_patients_only_on_request(show, opened, image_folders):
    page = opened(annoshift.diagnose(*image_folders, show_images=show).to_html())
    assert "Leiden is blurrier (σ 1.2 px)" in page.inner_text(".headline")
    shown = set(page.evaluate(FIGURE_TEXT))
    assert {"Mean of Delft", "Cycles a pixel", "As given", "After the correction"} <= shown
    assert ("As given: single patients" in shown) == ("single patients" in page.inner_text("footer")) == show
    assert "embedding" not in page.inner_text("main")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 1000})
    assert not overflows(page)
