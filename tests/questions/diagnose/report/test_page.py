"""The page and the figures. The page is opened in a real browser."""

from dataclasses import replace
from functools import cache

import pytest
from marionette_driver.keys import Keys
from PIL import Image

import annoshift
from annoshift import Comparisons
from annoshift.questions.diagnose.prose.answer import below_the_brief
from annoshift.study.degrade import degrade
from annoshift.study.phantoms import draw_phantoms
from annoshift.util.version import VERSION
from tests.helpers import brief

A4_TEXT_WIDTH = 673  # pixels, within the page's margins
SECTIONS = [
    "Grading or case mix?",
    "How the verdict was reached",
    "The three diagnostics",
    "What else could explain it",
    "What was assumed",
    "What to do next",
    "For a paper's methods section",
    "To repeat this",
]
FIGURE_TEXT = """async () => (await Promise.all([...document.images].map(async image => {
    const bytes = Uint8Array.from(atob(image.src.split(",")[1]), c => c.charCodeAt(0));
    const svg = new DOMParser().parseFromString(new TextDecoder().decode(bytes), "image/svg+xml");
    return [...svg.querySelectorAll("text")].map(text => text.textContent.trim());
}))).flat()"""

# Sets each figure out as the browser shows it, and lists the words that are small, cut off or covered.
ILLEGIBLE = """[...document.images].flatMap(image => {
    const bytes = Uint8Array.from(atob(image.currentSrc.split(",")[1]), c => c.charCodeAt(0));
    const source = new TextDecoder().decode(bytes);
    const svg = new DOMParser().parseFromString(source, "image/svg+xml").documentElement;
    svg.setAttribute("style", `width: ${image.width}px; height: ${image.height}px`);
    document.body.append(svg);
    const frame = svg.getBoundingClientRect(), zoom = image.width / svg.viewBox.baseVal.width;
    const texts = [...svg.querySelectorAll("text")].filter(text => text.textContent.trim()).map(text => ({
        words: text.textContent, box: text.getBoundingClientRect(),
        size: zoom * parseFloat(getComputedStyle(text.firstElementChild ?? text).fontSize),
    }));
    svg.remove();
    const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 5;
    return texts.filter(({box, size}) => size < 10.5
        || box.left < frame.left - 2 || box.right > frame.right + 2
        || texts.some(other => other.box !== box && meet(box, other.box))).map(text => text.words);
})"""
TOO_WIDE = """[document.documentElement, ...document.querySelectorAll('.table .scroll')]
    .filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.ariaLabel ?? "the page")"""
ANSWER_ENDS = "document.querySelector('.answer').getBoundingClientRect().bottom"
PHONE, DESKTOP = {"width": 390, "height": 844}, {"width": 1280, "height": 720}


@pytest.fixture(scope="module")
def page_of(result_of):
    return cache(lambda case: result_of(case).to_html())


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a page, and afterwards checks that it asked for nothing else and logged no error."""
    page, problems = browser.new_page(), []
    file = tmp_path / "report.html"
    page.on(
        "request", lambda r: r.url == file.as_uri() or r.url.startswith("data:") or problems.append(r.url)
    )
    page.on("console", lambda message: problems.append(message.text))

    def show(html, size=DESKTOP):
        page.set_viewport_size(size)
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
    assert page.locator(".headline, .answer dd").all_text_contents() == [
        text.replace("`", "") for text in vars(brief(result)).values()
    ]
    assert page.locator("#evidence + p").all_text_contents() == below_the_brief(result)[:1]
    assert f"annoshift {VERSION}" in page.inner_text("#methods")
    assert [title for title in page.locator("h2").all_text_contents() if title in SECTIONS] == SECTIONS
    assert page.locator("ol li").count() == len(result.path)
    assert {"Labels against severity", "1 against 2", "Has the case mix"} <= set(page.evaluate(FIGURE_TEXT))
    assert (
        page.inner_text("#repeat") == "annoshift.diagnose(a, b, label='y', names=['Delft', 'Leiden'], seed=0)"
    )
    assert page.pdf(format="A4").startswith(b"%PDF")


@pytest.mark.parametrize("case", ["markup", "many", "paired", "few_rows", "merged_classes", "continuous"])
def test_nothing_is_cut_off_in_print(case, opened, page_of):
    page = opened(page_of(case))
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 1000})
    assert not overflows(page)
    assert page.locator(".jump:visible, thead:not(:visible)").count() == 0
    assert page.evaluate("[...document.images].every(image => image.currentSrc == image.src)")


@pytest.mark.parametrize(
    "case",
    ["unsure_elsewhere", "paired", "few_rows", "merged_classes", "many", "long_names", "all_too_small"],
)
def test_a_phone_shows_the_four_answers_at_once_and_legible_figures(case, opened, page_of):
    page = opened(page_of(case), PHONE)
    assert page.evaluate(ANSWER_ENDS) <= PHONE["height"]
    assert page.evaluate(TOO_WIDE) == []
    assert page.evaluate(ILLEGIBLE) == []


def test_a_wide_figure_on_a_phone_would_be_caught(opened, page_of):
    page = opened(page_of("paired").replace("<source media=", "<source media='print' data-was="), PHONE)
    assert "Grading" in page.evaluate(ILLEGIBLE)


@pytest.mark.parametrize(("case", "size"), [("paired", DESKTOP), ("many", DESKTOP), ("many", PHONE)])
def test_the_page_passes_an_accessibility_check(case, size, opened, page_of, inaccessible):
    assert inaccessible(opened(page_of(case), size)) == []


def test_the_keyboard_alone_reaches_a_domain_and_returns(opened, page_of):
    page = opened(page_of("many"))
    for key in ("Tab", "Enter", "Tab", "Tab", "Tab", "Enter"):  # all domains, the table, and its second link
        page.keyboard.press(key)
    assert page.inner_text(":focus") == "Gouda against Delft"
    assert abs(page.locator(":focus").bounding_box()["y"]) < 2
    for _ in range(10):
        page.keyboard.press("Tab")
        if page.inner_text(":focus") == "Back to all domains":
            break
    page.keyboard.press("Enter")
    assert page.get_attribute(":focus", "id") == "domains"


def test_firefox_shows_it_on_a_phone_and_follows_the_keyboard(firefox, page_of, tmp_path):
    for case in ("markup", "many"):
        (tmp_path / f"{case}.html").write_text(page_of(case), encoding="utf-8")
        firefox.open(tmp_path / f"{case}.html", **PHONE)
        assert firefox.evaluate("document.querySelectorAll('script, hr, i').length") == 0
        assert firefox.evaluate(TOO_WIDE) == []
    assert firefox.evaluate(ANSWER_ENDS) <= PHONE["height"]
    assert firefox.evaluate(ILLEGIBLE) == []
    firefox.type(Keys.TAB * 2 + Keys.ENTER)
    assert firefox.evaluate("document.activeElement.textContent") == "Leiden against Delft"


def test_each_of_many_domains_has_a_section_to_jump_to(opened, result_of, monkeypatch):
    monkeypatch.setattr("annoshift.questions.diagnose.page._MOST_IN_FULL", 1)
    alike, odd = result_of("no_shift"), result_of("annotation")
    each = {f"Site {at}": odd if at == 40 else alike for at in range(60)}
    many = Comparisons(
        "Delft", {name: replace(one, b=replace(one.b, name=name)) for name, one in each.items()}
    )
    page = opened(replace(many, warnings=tuple(f"Warning {at}." for at in range(9))).to_html())
    jumps = page.eval_on_selector_all(
        "#domains a", "links => links.map(a => [a.textContent, document.querySelector(a.hash).textContent])"
    )
    assert jumps == [[name, f"{name} against Delft"] for name in each]
    assert page.locator(".full h2").all_text_contents() == ["Site 40 against Delft"]
    assert many.plot().axes[0].get_yticklabels()[0].get_text() == "Site 40"
    assert page.locator(".warnings li").count() == 4 and page.locator("#warnings + ul li").count() == 5


def test_without_any_gap_the_lead_figure_shows_each_domains_labels(result_of):
    result = result_of("all_too_small")
    shares = [one.evidence.labels.mean_b.value for one in result.comparisons.values()]
    assert not any(one.bounds for one in result.comparisons.values())
    assert list(result.plot().axes[0].lines[-1].get_xdata()) == sorted(shares, reverse=True)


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
    one = replace(one, warnings=("&" * 5000,) * 50)
    names = [f"{number} 名{'&' * 5000}" for number in range(199)]
    many = Comparisons("Delft", {name: replace(one, b=replace(one.b, name=name)) for name in names})
    html = replace(many, settings={"features": names}).to_html()
    assert len(html.encode()) < 1_000_000
    assert all(f">{number} 名" in html for number in range(199))
    assert html.count("<section") == 199 and "its evidence is left to the JSON" in html


def test_a_domain_that_there_is_no_room_for_has_no_link(result_of, monkeypatch):
    monkeypatch.setattr("annoshift.questions.diagnose.page.MOST_BYTES", 0)
    html = result_of("many").to_html()
    assert "4 of the comparisons have no section below" in html and "#domain-" not in html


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


@pytest.mark.xdist_group("image_page")  # the second finds the first's images, embeddings and match
@pytest.mark.parametrize("show", [False, True])
def test_the_page_shows_means_and_spectra_and_patients_only_on_request(show, opened, image_folders):
    page = opened(annoshift.diagnose(*image_folders, show_images=show).to_html(), PHONE)
    assert page.evaluate(ILLEGIBLE) == []
    assert "Leiden is blurrier (σ 1.2 px)" in page.inner_text(".headline")
    shown = set(page.evaluate(FIGURE_TEXT))
    assert {"Mean of Delft", "Cycles a pixel", "As given", "After the correction"} <= shown
    assert ("As given: single patients" in shown) == ("single patients" in page.inner_text("footer")) == show
    assert "embedding" not in page.inner_text("main")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 1000})
    assert not overflows(page)
