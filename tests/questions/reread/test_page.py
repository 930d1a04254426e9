"""Answering cases on the page, and keeping the answers, in a real browser."""

from pathlib import Path

import pandas as pd
import pytest

from annoshift.questions.reread.page.render import Asked

GRADES = ["0Normal", "1Doubtful", "2Mild"]
FINDINGS = [Asked(name, ["no", "yes"]) for name in ("Mass", "Edema", "Effusion", "Nodule")]
UNGRADABLE = "can't be graded"


def sheet_of(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def edited(path, changes, column="grade", without=()):
    """As a spreadsheet with decimal commas would save it, with new labels in some rows."""
    sheet = sheet_of(path).drop(columns=list(without))
    sheet.loc[list(changes), column] = list(changes.values())
    sheet[::-1].to_csv("edited.csv", sep=";", index=False)
    return "edited.csv"


@pytest.mark.parametrize(
    ("choices", "keys", "expected"),
    [
        (GRADES, "20", ["2Mild", "0Normal", ""]),
        (["KL1", "KL2", "KL4"], "341", ["KL4", "KL1", ""]),
        (["1", "2a", "2b"], "2cb", ["2b", "2a", ""]),
        (["none", "mild", "severe"], "302", ["none", "severe", ""]),
        (["Stage I", "Stage II", "Stage IV"], "0341", ["Stage IV", "Stage I", ""]),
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


@pytest.mark.parametrize("pictured", [False, True])
def test_no_quick_run_of_presses_answers_a_case_unseen(grader, images, pictured):
    grader.make(images=images * pictured, waits=True).page.wait_for_timeout(450)
    session = grader.context.new_cdp_session(grader.page)
    start = grader.page.evaluate("(performance.timeOrigin + performance.now()) / 1000")
    for key in "10lx0":  # all were pressed at once, however late a busy page hears of them
        session.send("Input.dispatchKeyEvent", {"type": "keyDown", "key": key, "timestamp": start})
        grader.ready()
    place = grader.page.locator(".choice >> nth=0").bounding_box()
    for kind in ("mousePressed", "mouseReleased"):
        click = {"x": place["x"] + 9, "y": place["y"] + 9, "button": "left", "clickCount": 1}
        session.send("Input.dispatchMouseEvent", {"type": kind, "timestamp": start, **click})
    assert (grader.text("progress"), grader.text("place")) == ("Not saved. 1 graded, 2 to do", "Case 2 of 3")
    assert "too soon" in grader.text("message")
    grader.page.wait_for_timeout(450)
    grader.press("1")
    assert grader.grades() == ["1", "1", ""]


def test_the_arrows_change_the_case_after_a_slider_was_moved(grader, images):
    grader.make(images=images).page.click("#contrast", position={"x": 80, "y": 10})
    grader.press("ArrowRight")
    moved = int(grader.page.input_value("#contrast"))
    grader.page.focus("#contrast")
    grader.press("ArrowUp")
    assert (grader.text("place"), grader.page.input_value("#contrast")) == ("Case 2 of 3", str(moved + 1))
    grader.press("ArrowRight")
    assert grader.text("place") == "Case 3 of 3"


def test_two_tabs_keep_each_others_grades(grader):
    first, second = grader.make().page, grader.tab()
    grader.page = second
    grader.open("page.html")
    first.keyboard.press("1")
    second.wait_for_selector("text=1 graded")
    second.click("#next")
    second.keyboard.press("0")
    second.keyboard.press("ArrowLeft")
    second.keyboard.press("ArrowLeft")
    second.keyboard.press("0")
    first.wait_for_function("() => work.cases[sheet.codes[0]].grade.label === '0'")
    grader.page = first
    grader.press("u")  # which mustn't take back the other tab's correction
    assert grader.grades() == ["0", "0", ""]


def test_a_number_is_typed_with_either_mark_and_a_doubtful_one_refused(grader):
    keyboard = grader.make([], age=range(4)).page.keyboard
    keyboard.type("2,8\n1,234\n")
    assert (grader.text("place"), "wasn't recorded" in grader.text("message")) == ("Case 2 of 4", True)
    grader.page.click("#next")
    assert grader.text("place") == "Case 2 of 4"
    grader.press("Escape", "l")
    keyboard.type("-3.5\n12")
    assert grader.grades() == ["2.8", "", "-3.5", "12"]


def test_a_number_far_from_the_datas_counts_only_once_confirmed(grader):
    keyboard = grader.make(labels=[Asked("width", [], (2.0, 10.0))], age=range(4)).page.keyboard
    keyboard.type("450\n\n")
    assert (grader.text("ask-title"), grader.text("progress")) == ("Is 450 right?", "0 graded, 4 to do")
    keyboard.type("n4.5\n11.9\n-3")
    grader.page.click("#next")
    keyboard.type("y")
    assert (grader.text("place"), grader.grades()) == ("Case 4 of 4", ["4.5", "11.9", "-3", ""])
    slip = edited(grader.save(), {0: "45,0"}, "width")
    assert "Case 1: 4.5 here, and 45 there" in grader.load(slip)
    grader.press("n")
    assert grader.grades()[0] == "4.5"
    grader.load(slip, "y")
    assert grader.grades()[0] == "45"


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
    grader.page.click("#reader")
    grader.page.fill("#name", "=<b>Zoë</b>")
    grader.page.click("#rename")
    saved = grader.save()
    assert (saved.name, grader.text("asked-1")) == ("page-graded-b-Zoë-b.csv", "=label")
    assert pd.read_csv(saved, na_filter=False).iloc[:, 1:4].to_dict("list") == {
        "'=label": ['\'=cmd|"x"', "can't be graded", "a, b"],
        "reread_reader": ["'=<b>Zoë</b>"] * 3,
        "reread_reason": ["", "'@a;'=1+1", ""],
    }
    assert grader.load(saved) == f"Loaded 3 answers from {saved.name}."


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


def test_work_counts_as_saved_only_once_the_file_has_been_seen(grader):
    def warns():
        leaves = grader.page.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")
        assert grader.text("progress").startswith("Not saved") != leaves
        return not leaves

    grader.make().press("ArrowRight")
    assert not warns()
    grader.press("1")
    first = grader.save()  # to the page, this is no different from a download that was cancelled
    assert warns() and "saved" not in grader.text("message").lower()
    grader.press("Enter")
    assert not warns()
    grader.press("0")
    second = grader.save()
    grader.load(first)
    assert warns()
    grader.load(second)
    assert not warns()


def test_a_browser_that_keeps_nothing_says_so_and_still_saves(grader):
    grader.make().page.evaluate("void (Storage.prototype.setItem = () => { throw Error('full'); })")
    grader.press("1", "0")
    assert "keeps nothing" in grader.text("message")
    grader.name("Reader 2")
    grader.name("Reader 1")
    assert grader.grades() == ["1", "0", ""]


def test_going_on_at_another_computer_whose_clock_is_behind(computer):
    first, second = computer().make(GRADES), computer()
    first.press("2", "l")
    half = first.save()
    second.open("page.html", None).page.evaluate("void (Date.now = () => 1e12)")
    assert second.enter("reader 1").load(half).startswith("Loaded 1 answer ")
    assert (second.text("place"), second.text("progress")) == (
        "Case 2 of 3",
        "1 graded, 1 for later, 1 to do",
    )
    second.press("ArrowLeft", "0", "1", "1")
    assert "1 newer answer, which it keeps" in second.load(half)
    first.load(second.save())
    assert first.grades() == ["0Normal", "1Doubtful", "1Doubtful"]


def test_a_correction_in_a_spreadsheet_counts_and_can_be_undone(grader):
    grader.make(GRADES, age=range(5)).press("0", "0", "x", "1", "l")
    saved = grader.save()
    changes = {0: "2mild", 1: "", 2: "1Doubtful", 3: "0Normal", 4: "ungradable"}
    assert "with 5 edits" in grader.load(edited(saved, changes))
    grader.load(saved)
    assert grader.grades() == ["2Mild", "", "1Doubtful", "0Normal", UNGRADABLE]
    assert grader.text("progress") == "3 graded, 1 can't be graded, 1 to do"
    grader.press("u")
    assert grader.grades() == ["0Normal", "0Normal", UNGRADABLE, "", ""]


@pytest.mark.parametrize("without", [(), ["reread_saved_grade"], ["reread_saved_grade", "reread_time"]])
def test_where_nothing_shows_which_answer_came_later_the_reader_is_asked(grader, without):
    grader.make(GRADES).press("0", "0", "0")
    sheet = edited(grader.save(), {2: "2Mild"}, without=without)
    grader.press("0" if without else "1")  # a sheet with no copy of its answers can't show that it was edited
    here = grader.grades()
    assert f"Case 3: {here[2]} here, and 2Mild there" in grader.load(sheet)
    grader.press("h")
    assert grader.grades() == here
    grader.load(sheet, "t")
    assert grader.grades() == ["0Normal", "0Normal", "2Mild"]


def test_loading_a_sheet_from_a_spreadsheet_and_refusing_a_wrong_one(grader):
    grader.make(["0", "0.5", "1"])
    for text, words in [
        ("reread_code,grade\nR-0123abcd-001,1\nR-ffffffff-002,1", "Row 3 has the code"),
        ("reread_code,grade\nR-0123abcd-001,1\nR-0123abcd-002,7", "isn't a label here"),
        ("reread_code,grade\nR-0123abcd-001,1\nR-0123abcd-001,0", "repeats the case"),
        ("reread_code,grade,reread_reader\nR-0123abcd-001,1,A\nR-0123abcd-002,1,B", "more than one reader"),
        ("reread_code,grade\nR-0123abcd-001,\xe9", "UTF-8"),
        ("reread_code,grade\nR-0123abcd-001,0,5", "more cells"),
        ("reread_code,grade,Grade\nR-0123abcd-001,0,1", "two columns"),
        ("", "no column"),
    ]:
        Path("sheet.csv").write_text(text, encoding="cp1252")
        assert words in grader.load("sheet.csv")
        assert grader.text("progress") == "0 graded, 3 to do"
    rows = "R-0123abcd-003;x;0,5\n;;\nr-0123abcd-001;y;1,0\nR-0123abcd-002;z;Ungradable\n"
    Path("sheet.csv").write_text(f"My grades\nreread_code;case;Grade \n{rows}")
    grader.load("sheet.csv")
    assert grader.grades() == ["1", "can't be graded", "0.5"]


def test_readers_at_one_computer_never_see_or_take_each_others_answers(grader):
    grader.make().press("1")
    grader.open("page.html", None)
    for key in ("Escape", "Escape", "Escape", "Enter"):
        grader.page.keyboard.press(key)
        grader.page.wait_for_selector("#who[open]")
    assert grader.page.locator("#who button:visible").all_inner_texts()[:-1] == [
        "I am Reader 1 (1 of 3 done)"
    ]
    grader.enter("Reader 2").press("0", "0")
    second = grader.save()
    grader.page.evaluate("void (Date.now = () => new Date().getTime() + 3600e3)")  # the tab is left open
    grader.press("1")
    grader.page.click("text=I am Reader 1")
    first = grader.save()
    assert [first.name, second.name] == ["page-graded-Reader-1.csv", "page-graded-Reader-2.csv"]
    assert sheet_of(first)["grade"].tolist() == ["1", "", ""]
    grader.load(second, "g")
    assert (grader.text("reader"), grader.grades()) == ("Reader 2", ["0", "0", ""])
    grader.name("reader  1")
    assert grader.grades() == ["1", "", ""]


def test_a_reader_who_came_back_under_another_name_joins_their_answers(grader):
    grader.make().press("1")
    earlier = grader.save()
    grader.name("R. One")
    grader.press("ArrowRight", "0")
    grader.page.click("#reader")
    grader.page.fill("#name", "reader 1")
    grader.page.click("#rename")
    assert "has a sheet here already" in grader.text("who-fault")
    grader.press("Escape")
    grader.load(earlier, "m")
    sheet = sheet_of(grader.save())
    assert (sheet["grade"].tolist(), set(sheet["reread_reader"])) == (["1", "0", ""], {"R. One"})


def test_answers_that_the_released_page_left_open_whole_and_go_only_to_whoever_claims_them(grader):
    left = {
        "R-0123abcd-001": {"label": "1", "time": 17e11, "saved": True},
        "R-0123abcd-002": {"reason": "Too dark", "later": True, "time": 17e11},
    }
    store = "([key, value]) => localStorage.setItem(`annoshift R-0123abcd-001 ${key}`, JSON.stringify(value))"
    grader.make()
    for names, replies in (([], {"Other": "n", "Owner": "y"}), (["First reader"], {"first reader": "Shift"})):
        grader.page.evaluate("localStorage.clear()")
        for entry in (["readers", names], ["answers 0", left]):
            grader.page.evaluate(store, entry)
        for name, reply in replies.items():
            grader.open("page.html", name).press(reply)
            assert (grader.text("progress") == "0 graded, 3 to do") == (reply == "n")
        assert sheet_of(grader.save()).iloc[:2, [1, 3, 4, 5]].to_numpy().tolist() == [
            ["1", "", "", "2023-11-14T22:13:20.000Z"],
            [UNGRADABLE, "Too dark", "yes", "2023-11-14T22:13:20.000Z"],
        ]
        grader.name("Third")
        assert not grader.page.is_visible("#ask") and grader.text("progress") == "0 graded, 3 to do"


def test_findings_are_answered_by_keyboard_each_into_its_own_column(grader):
    keyboard = grader.make(labels=FINDINGS, age=range(6)).page.keyboard
    keyboard.type("0110 ")
    grader.press("Shift+E", "Shift+E", "1", "ArrowUp", "ArrowUp", "1", "Space", "x", "1", "1", "l")
    assert grader.text("progress") == "Not saved. 3 graded, 1 can't be graded, 1 for later, 1 to do"
    grader.press("x", "1", "ArrowLeft", "ArrowLeft", "ArrowLeft", "ArrowLeft")
    grader.press("1", "1")  # a correction stays on its case
    grader.press("o", "End", "Enter", "ArrowUp", "1", "Space")  # a label takes back "can't be graded"
    saved = grader.save()
    assert sheet_of(saved).iloc[:, 1:5].to_numpy().tolist() == [
        ["yes", "yes", "yes", "no"],
        ["no"] * 4,
        ["no", "yes", "yes", "no"],
        [UNGRADABLE] * 4,
        ["yes", "", "", ""],
        ["no", "no", "no", "yes"],
    ]
    grader.press("Space")  # after the save, and on another finding than the edit
    assert "with 1 edit" in grader.load(edited(saved, {4: "no"}, "Mass"))
    assert sheet_of(grader.save()).iloc[4, 1:5].tolist() == ["no"] * 4


def test_typed_findings_among_others(grader):
    labels = [Asked("size", [], (1.0, 9.0)), FINDINGS[0], Asked("count", [])]
    grader.make(labels=labels).page.keyboard.type("2,5\n13\n 4\n5\n7")
    grader.page.click(".choice >> nth=1")
    rows = sheet_of(grader.save()).iloc[:, 1:4].to_numpy().tolist()
    assert rows == [["2.5", "yes", "3"], ["4", "no", "5"], ["7", "yes", ""]]


def test_on_a_phone_the_labels_name_is_over_large_buttons_that_stay_still(computer, images):
    grader = computer(390, 700, has_touch=True, is_mobile=True)
    grader.make(["none", "doubtful", "mild", "moderate", "severe"], images, "KL grade")
    boxes = "all => all.map(one => one.getBoundingClientRect().toJSON())"
    name, *buttons = before = grader.page.eval_on_selector_all(".asked, .choice", boxes)
    assert grader.text("asked-1") == "KL grade"
    assert all(name["bottom"] <= box["top"] < box["bottom"] <= 700 for box in buttons)
    assert min(min(box["width"], box["height"]) for box in buttons) >= 48
    grader.page.tap(".choice >> nth=3")
    assert grader.grades() == ["moderate", "", ""]
    assert grader.page.eval_on_selector_all(".asked, .choice", boxes) == before


@pytest.mark.parametrize(
    ("width", "labels", "pictured", "keys"),
    [
        (1280, [*FINDINGS, Asked("size " * 20, [])], True, ["Shift", "o", "?"]),
        (390, [Asked("grade", GRADES)], True, ["s", "x", "?"]),
        (390, [Asked("width", [], (0, 1))], False, ["Shift", "Enter", "who"]),
    ],
)
def test_every_view_is_accessible_and_fits_the_screen(
    computer, images, inaccessible, width, labels, pictured, keys
):
    grader = computer(width, 760)
    grader.make(images=images * pictured, labels=labels, note=["x" * 300, "word " * 300, None])
    grader.press("1", "9")
    for key in keys:
        grader.page.click("#reader") if key == "who" else grader.press(key)
        assert grader.page.locator("dialog[open]").count() == (key != keys[0])
        assert inaccessible(grader.page) == []
        wide = "all => all.filter(one => one.scrollWidth > one.clientWidth).length"
        assert grader.page.eval_on_selector_all("html, dialog, #columns, #questions", wide) == 0
        grader.press(*["Escape"] * (key != keys[0]) * (1 + (key == "Enter")))


def test_tab_reaches_every_control_that_has_no_key(grader, images):
    grader.make(images=images, age=[1, 2, 3])
    reached = set()
    for _ in range(26):
        grader.press("Tab")
        reached.add(grader.page.evaluate("document.activeElement.id"))
    keyless = "header :is(button, input):not([data-key], [hidden]), main :is(input, section):not(#slice)"
    assert set(grader.page.eval_on_selector_all(keyless, "all => all.map(one => one.id)")) < reached
