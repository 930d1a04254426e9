"""Each tool's own conventions, and its export as a table of labels."""

import copy
import gzip
import json

import numpy as np
import pytest

import annoshift
from annoshift import InputError
from annoshift.read.tables.files import open_table
from tests.read.annotations.formats import read, save_json, save_lines

SIZE = {"original_width": 200, "original_height": 100}


def table(path, *columns):
    frame = open_table(path).frame[list(columns)]
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def outlines(path, **keywords):
    return [load() for load in read(path, **keywords)[0][0].outlines]


def result(name, region=None, **value):
    return {"id": region, "from_name": name, "to_name": "image", "value": value, **SIZE}


def task(*results, image="/data/upload/1/0a1b2c3d-x%201.png", **more):
    annotations = [{"completed_by": k, "result": own} for k, own in enumerate(results, 1)]
    return {"id": 7, "data": {"image": image}, "annotations": annotations, **more}


BOX = {"x": 10, "y": 20, "width": 20, "height": 10}  # 40 by 10 pixels, from (20, 20)


def test_label_studio_counts_only_finished_annotations(tmp_path):
    mass = [result("tag", rectanglelabels=["Mass"], **BOX)]
    read_twice = task(mass, [], mass, mass, predictions=[{"result": mass}], drafts=[{"result": mass}])
    read_twice["annotations"][0] |= {"created_at": "2025-03-01T10:00:00Z", "completed_by": {"email": "a@b.c"}}
    read_twice["annotations"][2] |= {"was_cancelled": True}
    read_twice["annotations"][3] |= {"completed_by": 2, "created_at": "2025-01-01"}
    read_twice["annotations"][1] |= {"created_at": "2025-01-02"}
    path = save_json(tmp_path / "p.json", [read_twice, task(image="y.png", predictions=[{"result": mass}])])
    assert table(path, "case", "rater", "date", "path", "label") == [
        ["x 1", "2", "2025-01-02", "x 1.png", "No finding"],
        ["x 1", "a@b.c", "2025-03-01T10:00:00Z", "x 1.png", "Mass"],
    ]
    _, measured, notes = read(path)
    assert [own.size for own in measured.numbers] == [0, 400]
    assert sum(str(note).startswith("Left out 1 ") for note in notes) == 3


def test_label_studio_shapes_are_in_percents_and_turn_as_the_tool_turns_them(tmp_path):
    turned = [
        result("box", "r", **BOX, rotation=90),
        result("kind", "r", **BOX, rotation=90, labels=["Mass"]),
    ]
    oval = [result("oval", x=50, y=50, radiusX=10, radiusY=10, rotation=90, ellipselabels=["Mass"])]
    (box,) = outlines(save_json(tmp_path / "box.json", [task(turned)]), boxes="box", positive="Mass")
    np.testing.assert_allclose(box.boxes, [[[20, 20], [20, 60], [10, 60], [10, 20]]])
    (mask,) = outlines(save_json(tmp_path / "oval.json", [task(oval)]))
    assert (mask.corner.tolist(), mask.pixels.shape) == ([30, 90], (40, 20))
    assert mask.pixels.sum() == pytest.approx(np.pi * 200, rel=0.02)


def test_a_brush_stroke_as_label_studios_own_library_packs_it(tmp_path):
    packed = [0, 0, 0, 96, 57, 27, 254, 27, 0, 183, 255, 124, 2, 63, 252, 70, 0]
    stroke = result("tag", rle=packed, brushlabels=["Mass"]) | {"original_width": 6, "original_height": 4}
    (mask,) = outlines(save_json(tmp_path / "p.json", [task([stroke])]))
    assert np.argwhere(mask.whole()).tolist() == [[1, 1], [1, 2], [1, 3], [2, 2]]


def test_label_studios_short_json(tmp_path):
    flat = {"image": "x.png", "id": 1, "annotation_id": 5, "age": 60}
    box = {**BOX, **SIZE, "rectanglelabels": ["Mass"]}
    path = save_json(
        tmp_path / "min.json", [{**flat, "annotator": 1, "tag": [box]}, {**flat, "annotator": 2}]
    )
    assert [own.size for own in read(path)[1].numbers] == [400, 0]
    assert table(path, "rater", "label", "age") == [["1", "Mass", 60], ["2", "No finding", 60]]


def test_ticking_nothing_is_an_answer_unless_one_choice_was_due(tmp_path):
    answers = [
        [result("grade", choices=["mild"]), result("signs", choices=["b", "a"]), result("sure", rating=4)],
        [result("grade", choices=["severe"])],
        [result("signs", choices=["a"])],
    ]
    assert table(save_json(tmp_path / "p.json", [task(*answers)]), "grade", "signs", "sure") == [
        ["mild", "a|b", 4],
        ["severe", "No finding", None],
        [None, "a", None],
    ]
    (note,) = open_table(tmp_path / "p.json").notes
    assert "1 reading" in note and "'grade'" in note and "--blank negative" in note


COCO = {
    "images": [{"id": k, "file_name": f"scans/{k}.png", "width": 200, "height": 100} for k in (1, 2)],
    "annotations": [
        {
            "image_id": 1,
            "category_id": 5,
            "bbox": [20, 20, 40, 10],
            "segmentation": [[20, 20, 60, 20, 20, 30]],
        },
        {"image_id": 1, "category_id": 6, "bbox": [0, 0, 3, 3], "segmentation": []},
    ],
    "categories": [{"id": 5, "name": "Mass"}, {"id": 6, "name": "Scar"}],
}


def test_coco_has_boxes_and_regions_and_lists_its_negatives(tmp_path):
    (path := tmp_path / "coco.json.gz").write_bytes(gzip.compress(json.dumps(COCO).encode()))
    assert table(path, "case", "label") == [["1", "Mass|Scar"], ["2", "No finding"]]
    assert [own.size for own in read(path, boxes="bbox")[1].numbers] == [409, 0]
    assert [own.size for own in read(path, masks="segmentation", positive="Mass")[1].numbers] == [200, 0]
    assert [own.size for own in read(path, positive="Scar")[1].numbers] == [9, 0]
    with pytest.raises(InputError, match=r"coco.json.gz, case '1', has a box, but no polygon"):
        read(path, masks="segmentation", positive="Scar")
    with pytest.raises(InputError, match="Give --masks segmentation"):
        read(path, masks="mask")


def test_one_sites_boxes_are_not_compared_with_anothers_polygons(tmp_path):
    boxed = {**COCO, "images": [{"id": 1, "file_name": "other.png"}], "annotations": COCO["annotations"][1:]}
    with pytest.raises(InputError, match=r"b.json, case 'other', has boxes, but .*a.json"):
        read(save_json(tmp_path / "a.json", COCO), save_json(tmp_path / "b.json", boxed))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"segmentation": {"size": [100, 200], "counts": [5, 5]}}, "runs don't add up"),
        ({"segmentation": {"size": [100, 200], "counts": "=24000a0"}}, "runs don't add up"),
        ({"segmentation": {"size": [100, 200], "counts": "ooo"}}, "runs don't add up"),
        ({"segmentation": {"size": [2, 2], "counts": [1, 3]}}, "isn't its image's size"),
        ({"segmentation": [[1, 2, 3]]}, "damaged polygon"),
        ({"segmentation": [[0.1, 0.1, 0.5, 0.1, 0.5, 0.5]]}, "within 0 and 1"),
        ({"segmentation": [[300, 0, 310, 0, 310, 10]]}, "mostly outside its image"),
        ({"segmentation": [[0, 0, 1e6, 0, 1e6, 1e6]]}, "more than the limit"),
        ({"image_id": 9}, "which it doesn't list"),
        ({"bbox": [1, 2]}, "damaged COCO file"),
    ],
)
def test_damaged_coco_is_named(change, message, tmp_path):
    document = copy.deepcopy(COCO)
    document["annotations"][0] |= change
    with pytest.raises(InputError, match=f"coco.json.*{message}"):
        read(save_json(tmp_path / "coco.json", document))


CVAT = """<?xml version="1.0" encoding="utf-8"?>
<annotations><version>1.1</version><meta><project><tasks>
  <task><id>1</id><updated>2025-02-01</updated><assignee><username>ann</username></assignee></task>
  <task><id>2</id><updated>2025-02-02</updated><assignee><username>bob</username></assignee></task>
</tasks></project></meta>
<image id="0" name="x.png" task_id="1" width="200" height="100">
  <box label="Mass" xtl="20" ytl="20" xbr="60" ybr="30" rotation="90.00"/><points label="Mass" points="1,1"/>
  <tag label="graded"><attribute name="grade">3</attribute></tag>
</image>
<image id="0" name="x.png" task_id="2" width="200" height="100"/>
</annotations>"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_cvat_project_has_a_rater_for_each_task(encoding, tmp_path):
    (path := tmp_path / "annotations.xml").write_text(
        CVAT.replace("utf-8", encoding[:6].rstrip("-")), encoding
    )
    assert table(path, "case", "rater", "date", "label", "grade") == [
        ["x", "ann", "2025-02-01", "Mass|graded", "3"],
        ["x", "bob", "2025-02-02", "No finding", None],
    ]
    ann, bob = outlines(path)
    np.testing.assert_allclose(ann.boxes, [[[45, 5], [45, 45], [35, 45], [35, 5]]])
    assert bob.is_empty and any("points" in remark for remark in ann.remarks)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<!DOCTYPE annotations [<!ENTITY a "b">]>\n<annotations>&a;</annotations>', "declares XML entities"),
        ("<annotations><track/></annotations>", "is CVAT's format for video"),
        ("<annotations><image>", "is a damaged CVAT file"),
        ("<annotations></annotations>", "has no finished annotations"),
    ],
)
def test_xml_that_is_refused(text, message, tmp_path):
    (path := tmp_path / "a.xml").write_text(text)
    with pytest.raises(InputError, match=f"a.xml {message}"):
        open_table(path)


def test_prodigys_reject_is_a_no_only_to_a_question_of_yes_or_no(tmp_path):
    def answers(name, view, *tasks):
        about = {"text": "t", "_view_id": view, "_annotator_id": "set-ann", "_timestamp": 86400}
        return save_lines(
            tmp_path / name, [{**about, "_input_hash": k, **own} for k, own in enumerate(tasks, 1)]
        )

    three = [{"answer": answer} for answer in ("accept", "reject", "ignore")]
    asked = answers("asked.jsonl", "classification", *({**own, "label": "MASS"} for own in three))
    assert table(asked, "case", "rater", "label", "MASS") == [
        [1, "set-ann", "yes", "yes"],
        [2, "set-ann", "no", "no"],
    ]
    assert table(asked, "date")[0][0].startswith("1970-01-02")
    options = [{"id": 0, "text": "mild"}, {"id": 1, "text": "severe"}]
    chosen = answers("chosen.jsonl", "choice", *({**own, "options": options, "accept": [1]} for own in three))
    assert table(chosen, "case", "label") == [[1, "severe"]]
    span = {"label": "Mass", "x": 5, "y": 5, "width": 4, "height": 2, "type": "rect"}
    drawn = answers("drawn.jsonl", "image_manual", {**three[0], "spans": [span]}, three[0], *three[1:])
    assert [own.size for own in read(drawn)[1].numbers] == [8, 0]
    two = [
        {"label": name, "answer": answer, "_input_hash": 1}
        for name, answer in (("A", "accept"), ("B", "reject"))
    ]
    assert table(answers("two.jsonl", "classification", *two), "A", "B", "label") == [["yes", "no", "A"]]
    each = [{"label": name, **own} for name, own in (("A", three[0]), ("B", three[0]), ("B", three[1]))]
    assert table(answers("each.jsonl", "classification", *each), "label") == [["A"], ["B"], [None]]


def test_prodigys_unnamed_sessions_are_no_raters_and_lose_no_answer(tmp_path):
    sessions = ["2025-01-01_10-00-00", "2025-01-02_10-00-00"]
    tasks = [{"text": "t", "answer": "accept", "_input_hash": 1, "_session_id": own} for own in sessions]
    frame = open_table(save_lines(tmp_path / "t.jsonl", tasks)).frame
    assert "rater" not in frame and frame["_session_id"].tolist() == sessions


def test_a_table_of_answers_is_not_taken_for_prodigys(tmp_path):
    path = save_lines(tmp_path / "t.jsonl", [{"answer": "ignore", "age": 1}, {"answer": "accept", "age": 2}])
    assert table(path, "answer", "age") == [["ignore", 1], ["accept", 2]]


def test_plain_diagnose_takes_exports_and_uses_only_their_data_as_inputs(tmp_path):
    rng = np.random.default_rng(1)
    for name, cut in (("a", 0.5), ("b", -0.5)):
        tasks = []
        for number, depth in enumerate(rng.normal(size=300)):
            said = [result("call", choices=["yes" if depth + rng.normal(0, 0.3) > cut else "no"])]
            said.append(result("sure", rating=int(rng.integers(1, 6))))
            tasks.append(task(said) | {"id": number, "data": {"depth": depth}})
        save_json(tmp_path / f"{name}.json", tasks)
    found = annoshift.diagnose(tmp_path / "a.json", tmp_path / "b.json", label="call")
    assert found.annotation.kind == "higher"
    assert any("'sure'" in warning and "what the raters said" in warning for warning in found.warnings)
