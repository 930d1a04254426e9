"""Answering cases on the page, and keeping the answers, in a real browser."""

from pathlib import Path

import pandas as pd
import pytest

GRADES = ["0Normal", "1Doubtful", "2Mild"]


@pytest.mark.parametrize(
    ("choices", "keys", "expected"),
    [
        (GRADES, "20", ["2Mild", "0Normal", ""]),
        (["KL1", "KL2", "KL4"], "341", ["KL4", "KL1", ""]),
        (["1", "2a", "2b"], "2cb", ["2b", "2a", ""]),
        (["C", "B", "A"], "1aC", ["A", "C", ""]),
        (["B1", "B2a", "B2b", "A"], "ae", ["A", "", ""]),
    ],
)
def test_a_key_never_gives_a_label_that_reads_as_another_key(choices, keys, expected, grader):
    grader.make(choices).page.keyboard.type(keys)
    assert grader.grades() == expected


def test_each_key_is_shown_on_its_button_and_none_has_two_uses(grader, images):
    grader.make([f"grade {number}" for number in range(12)], images)
    shown = grader.page.eval_on_selector_all(
        "header [data-key], main [data-key]",
        "all => all.map(one => getComputedStyle(one, '::after').content)",
    )
    assert len(set(shown)) == len(shown) == 33 and "none" not in shown


def test_a_double_click_or_a_held_key_answers_one_case(grader):
    grader.make(age=range(6)).page.dblclick(".choice >> nth=1")
    grader.press("Space", "Enter")
    grader.page.dblclick("#later")
    grader.page.click("#ungradable")
    grader.page.dblclick(".reason >> nth=2")
    for key in ("0", "Enter"):
        grader.page.focus(".choice >> nth=0")
        grader.page.keyboard.down(key)
        grader.page.keyboard.down(key)
        grader.page.keyboard.up(key)
    assert grader.grades() == ["1", "", "can't be graded", "0", "0", ""]


def test_the_arrows_change_the_case_after_a_slider_was_moved(grader, images):
    grader.make(images=images).page.click("#contrast", position={"x": 80, "y": 10})
    grader.press("ArrowRight")
    grader.page.focus("#contrast")
    grader.press("ArrowUp")
    assert (grader.text("place"), grader.page.input_value("#contrast")) == ("Case 2 of 3", "1")
    grader.press("ArrowRight")
    assert grader.text("place") == "Case 3 of 3"


def test_two_tabs_keep_each_others_grades(grader):
    first, second = grader.make().page, grader.tab()
    second.goto(first.url)
    first.keyboard.press("1")
    second.wait_for_selector("text=1 graded")
    second.click("#next")
    second.keyboard.press("0")
    first.wait_for_selector("text=2 graded")
    assert grader.grades() == ["1", "0", ""]


def test_a_number_is_typed_with_either_mark_and_a_doubtful_one_refused(grader):
    keyboard = grader.make([], age=range(4)).page.keyboard
    keyboard.type("2,8\n1,234\n")
    assert (grader.text("place"), "wasn't recorded" in grader.text("message")) == ("Case 2 of 4", True)
    grader.page.click("#next")
    assert grader.text("place") == "Case 2 of 4"
    grader.press("Escape", "l")
    keyboard.type("-3.5\n12")
    assert grader.grades() == ["2.8", "", "-3.5", "12"]


def test_users_text_stays_text(grader):
    choices, long = (
        ["<script>alert(1)</script>", '=cmd|"x"', "a, b"],
        "</script><b>one</b>\n\n" + "word " * 2000,
    )
    grader.make(choices, column="=label", **{"<i>note</i>": [long, None, "x" * 500]})
    assert grader.page.locator(".choice").all_inner_texts() == choices
    assert (grader.page.text_content("dt"), grader.page.text_content("dd")) == ("<i>note</i>", long)
    grader.press("PageDown")
    assert grader.page.evaluate("document.getElementById('columns').scrollTop") > 0
    grader.press("b", "x")
    grader.page.fill("#other", "@a;=1+1")
    grader.press("Enter", "c")
    saved = grader.save("=<b>Zoë</b>")
    assert pd.read_csv(saved, na_filter=False).iloc[:, 1:4].to_dict("list") == {
        "'=label": ['\'=cmd|"x"', "can't be graded", "a, b"],
        "reread_reader": ["'=<b>Zoë</b>"] * 3,
        "reread_reason": ["", "'@a;'=1+1", ""],
    }
    assert grader.load(saved) == "Loaded 3 answers of =<b>Zoë</b>."


def test_later_undo_and_the_overview(grader):
    grader.make(GRADES, age=range(5)).press("l", "1", "x", "2", "2", "0")
    assert (grader.text("place"), grader.page.get_attribute("#later", "aria-pressed")) == (
        "Case 1 of 5",
        "true",
    )
    grader.press("o")
    tiles = [text.split("\n")[1] for text in grader.page.locator("#grid button").all_inner_texts()]
    assert tiles == ["later", "1Doubtful", "can't grade", "2Mild", "0Normal"]
    grader.press("2", "ArrowRight", "Enter", "0", "u")
    assert grader.text("place") == "Case 2 of 5"
    grader.press("Control+z")
    sheet = pd.read_csv(grader.save(), na_filter=False)
    assert sheet["grade"].tolist() == ["", "1Doubtful", "can't be graded", "2Mild", ""]
    assert (sheet["reread_later"][0], sheet["reread_reason"][2]) == ("yes", "Contradictory information")


def leaves_quietly(page):
    asked = []
    page.on("dialog", lambda dialog: asked.append(dialog.type))
    page.reload()
    return asked != ["beforeunload"]


def test_leaving_warns_until_the_work_is_saved(grader):
    grader.make().press("ArrowRight")
    assert leaves_quietly(grader.page)
    grader.press("1")
    assert not leaves_quietly(grader.page)
    grader.save()
    assert leaves_quietly(grader.page)


def test_a_browser_that_keeps_nothing_says_so_and_still_saves(grader):
    grader.context.add_init_script("Storage.prototype.setItem = () => { throw Error('full'); }")
    grader.make().press("1", "0")
    assert "keeps nothing" in grader.text("message")
    assert grader.grades() == ["1", "0", ""]


def test_going_on_at_another_computer_whose_clock_is_behind(computer):
    first, second = computer().make(GRADES), computer()
    first.press("2", "l")
    half = first.save("Reader 1")
    second.page.clock.set_fixed_time("2001-01-01")
    assert second.open("page.html").load(half) == "Loaded 2 answers of Reader 1."
    assert (second.text("reader"), second.text("place")) == ("Reader 1", "Case 2 of 3")
    second.press("ArrowLeft", "0", "1", "1")
    assert "this browser's answer stays" in second.load(half)
    first.load(second.save())
    assert first.grades() == ["0Normal", "1Doubtful", "1Doubtful"]


def test_loading_a_sheet_from_a_spreadsheet_and_refusing_a_wrong_one(grader):
    grader.make(["0", "0.5", "1"])
    for text, words in [
        ("reread_code,grade\nR-0123abcd-001,1\nR-ffffffff-002,1", "Row 3 has the code"),
        ("reread_code,grade\nR-0123abcd-001,1\nR-0123abcd-002,7", "isn't a label here"),
        ("reread_code,grade\nR-0123abcd-001,1\nR-0123abcd-001,0", "repeats the case"),
        ("reread_code,grade,reread_reader\nR-0123abcd-001,1,A\nR-0123abcd-002,1,B", "more than one reader"),
        ("reread_code,grade\nR-0123abcd-001,\xe9", "UTF-8"),
        ("", "no column"),
    ]:
        Path("sheet.csv").write_text(text, encoding="cp1252")
        assert words in grader.load("sheet.csv")
        assert grader.text("progress") == "0 graded, 3 to do"
    rows = "R-0123abcd-003;x;0,5\n;;\nr-0123abcd-001;y;1,0\nR-0123abcd-002;z;Ungradable\n"
    Path("sheet.csv").write_text(f"reread_code;case;Grade \n{rows}")
    grader.load("sheet.csv")
    assert grader.grades() == ["1", "can't be graded", "0.5"]


def test_readers_at_one_computer_never_see_or_take_each_others_answers(grader):
    grader.make().press("1")
    grader.page.click("#reader")
    grader.page.uncheck("#mine")
    grader.page.fill("#name", "Reader 2")
    grader.press("Enter", "0", "0")
    grader.page = grader.tab()
    assert grader.open("page.html").page.is_visible("#who")
    grader.page.keyboard.type("first  READER\n")
    assert grader.grades() == ["1", "", ""]
    grader.name("Reader 2")
    assert grader.grades() == ["0", "0", ""]


@pytest.mark.parametrize(("width", "pictured"), [(1280, True), (390, True), (390, False)])
def test_every_view_is_accessible_and_fits_the_screen(computer, images, inaccessible, width, pictured):
    grader = computer(width, 760)
    grader.make(GRADES if pictured else [], images * pictured, note=["x" * 300, "word " * 300, None])
    grader.press(*(["1"] if pictured else ["7", "Enter"]), "l")
    for key in ("Shift", "x", "o", "?", "s"):
        grader.press(key)
        assert grader.page.locator("dialog[open]").count() == (key != "Shift")
        assert inaccessible(grader.page) == []
        wide = "all => all.filter(one => one.scrollWidth > one.clientWidth).length"
        assert grader.page.eval_on_selector_all("html, dialog, #columns", wide) == 0
        grader.press("Escape")


def test_tab_reaches_every_control_that_has_no_key(grader, images):
    grader.make(images=images, age=[1, 2, 3])
    reached = set()
    for _ in range(26):
        grader.press("Tab")
        reached.add(grader.page.evaluate("document.activeElement.id"))
    keyless = "header :is(button, input):not([data-key], [hidden]), main :is(input, section):not(#slice)"
    assert set(grader.page.eval_on_selector_all(keyless, "all => all.map(one => one.id)")) < reached
