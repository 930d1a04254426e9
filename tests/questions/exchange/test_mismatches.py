"""Sites or files that don't belong together stop with the cause."""

import numpy as np
import pytest
from PIL import Image

from annoshift import InputError, combine, summarise


@pytest.fixture(scope="module")
def tables(site):
    rng = np.random.default_rng(0)
    return [site(k, "grades").assign(weight=rng.normal(75, 12, 600)).drop(columns="case") for k in (1, 2, 3)]


@pytest.fixture(scope="module")
def first(tables):
    return summarise(tables[0], label="y")


@pytest.mark.parametrize(
    ("change", "flags", "cause"),
    [
        (lambda t: t.drop(columns="x1"), {}, "columns differ.*'x1'"),
        (lambda t: t, {"ignore": "x1"}, "uses 'x1'.*not as an input"),
        (lambda t: t.assign(x1=t["y"]), {}, "copy of the label"),
        (
            lambda t: t.assign(x1=np.where(t["x1"] > 0, "high", "low")),
            {},
            "numbers at the first site, and words",
        ),
        (lambda t: t.assign(weight=t["weight"] * 2.2), {}, "'weight' seems to be in another unit"),
        (lambda t: t.assign(x0=t["x0"] * 10), {}, "'x0' seems to be in another unit"),
        (lambda t: t.assign(y=t["y"] + 1), {}, "label sets can't be matched"),
        (lambda t: t.assign(y=t["y"] // 2), {}, "label sets can't be matched"),
        (lambda t: t.assign(y=t["y"] * 25), {}, "label s"),
        (lambda t: t, {"cut": 2}, "label scales differ"),
        (lambda t: t, {"score": "x0"}, "--score"),
        (lambda t: t, {"weights": "weight"}, "can't use --weights"),
        (lambda t: t, {"cases": 10}, "--draw"),
    ],
)
def test_another_site_with_other_data_is_stopped(tables, first, change, flags, cause):
    with pytest.raises(InputError, match=cause):
        summarise(change(tables[1]), label="y", against=first, **flags)


def test_columns_match_by_name_and_the_user_may_vouch_for_a_unit(tables, first):
    table = (
        tables[1]
        .rename(columns={"weight": "Weight", "x0": "X_0"})
        .iloc[:, ::-1]
        .assign(more=np.arange(600) % 7)
    )
    answer = summarise(table, label="y", against=first)
    assert combine(first, answer).verdict == "no_shift" and "'more'" in answer.warnings[-1]
    heavy = summarise(
        table.assign(Weight=table["Weight"] * 2.2), label="y", against=first, same_instruments=True
    )
    assert combine(first, heavy).columns[0].name == "weight"


def test_another_spread_about_the_same_mean_is_no_other_unit(tables, first):
    answer = summarise(
        tables[1].assign(weight=75 + (tables[1]["weight"] - 75) / 12), label="y", against=first
    )
    assert combine(first, answer).verdict == "acquisition"


def test_another_site_cuts_its_labels_as_the_first_did(tables):
    first, table = summarise(tables[0], label="y", cut=2), tables[1]
    positives = (table["y"] >= 2).sum()
    assert summarise(table, label="y", against=first).to_dict()["totals"]["labels"][1] == positives
    for flags, cause in (({}, "label sets can't be matched"), ({"cut": 3}, "--cut-b")):
        with pytest.raises(InputError, match=cause):
            summarise(table.assign(y=table["y"] + 1), label="y", against=first, **flags)
    own = summarise(table.assign(y=table["y"] + 1), label="y", against=first, cut_b=3)
    assert own.to_dict()["totals"]["labels"][1] == positives
    assert "'3' or more" in combine(first, own).warnings[0]


def test_words_keep_the_first_sites_order_where_a_site_lacks_one(tables):
    words = np.array(["none", "mild", "moderate", "severe"])
    a, b = (own.assign(y=words[own["y"]]) for own in tables[:2])
    answer = summarise(b := b[b["y"] != "mild"], label="y", against=summarise(a, label="y"))
    assert answer.to_dict()["totals"]["labels"] == [(b["y"] == word).sum() for word in words]


def test_other_classes_a_third_label_and_another_unit_of_the_label_are_stopped(site, options):
    changes = {"classes": {"cyst": "polyp"}, "binary": {1: 2}}
    for kind, change in changes.items():
        first = summarise(site(1, kind), **options(kind))
        with pytest.raises(InputError, match="label scales differ"):
            summarise(site(2, kind).replace({"y": change}), label="y", id="case", against=first)
    table = site(2, "continuous")
    with pytest.raises(InputError, match="The label seems to be in another unit"):
        summarise(
            table.assign(y=table["y"] * 38), label="y", against=summarise(site(1, "continuous"), label="y")
        )


def test_files_that_dont_belong_together_are_stopped(tables, first):
    other = summarise(tables[2], label="y")
    answer = summarise(tables[1], label="y", against=first)
    again = summarise(tables[1][::-1], label="y", against=first, name="Leiden")
    for given, cause in (
        ([first], "2 to 200 files"),
        ([other, answer], "answers another summary"),
        ([first, other], "each have a model"),
        ([first, answer, again], "same site"),
        ([first, first], "same site"),
        ([answer, summarise(tables[2], label="y", against=first)], "all answers"),
    ):
        with pytest.raises(InputError, match=cause):
            combine(given)
    for table, against, cause in (
        (tables[0], first, "the first summary was made from"),
        (tables[2], answer, "itself an answer"),
    ):
        with pytest.raises(InputError, match=cause):
            summarise(table, label="y", against=against)
    with pytest.raises(InputError, match="can't use --label"):
        combine(first, answer, label="y")


def test_the_first_file_never_chooses_what_is_loaded(site, resealed, tmp_path, monkeypatch):
    """Its encoder is only compared with the one that this site's user chose."""
    tables = [t[["y"]].assign(note=[f"word{k % 9} seen {k}" for k in range(600)]) for t in (site(1), site(2))]
    stored = summarise(tables[0], label="y", text="note").to_dict()
    stored["model"]["encoder"] |= {"name": "someone/model", "fingerprint": "0" * 8}
    monkeypatch.setattr("annoshift.inputs.text.embedding._sentence_encoder", pytest.fail)
    with pytest.raises(InputError, match=r"encoders differ.*someone/model"):
        summarise(tables[1], label="y", text="note", against=resealed(stored))
    with pytest.raises(InputError, match="--text"):
        summarise(tables[1], label="y", against=resealed(stored))


def test_images_are_embedded_alike_or_refused(tmp_path, rng, weights):
    distance = np.hypot(*(np.indices((32, 32)) - 16))
    for name in ("secreta", "secretb"):
        for case, size in enumerate(rng.normal(size=48)):
            (folder := tmp_path / name / str(int(size > 0))).mkdir(parents=True, exist_ok=True)
            pixels = rng.normal(90 + 70 * (distance < 9 + 2 * size), 15).clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(folder / f"secret{name}{case}.png")
    first = summarise(tmp_path / "secreta", encoder=weights)
    answer = summarise(tmp_path / "secretb", against=first)
    assert (
        first.to_dict()["model"]["encoder"]["name"] == "resnet18"
        and first.to_dict()["errors"]["auroc"][0] > 0.8
    )
    assert not any(word in str([first.to_dict(), answer.to_dict()]) for word in ("secret", "safetensors"))
    assert combine(first, answer).annotation.status != "detected"
    with pytest.raises(InputError, match=r"encoders differ.*32 pixels.*33 pixels"):
        summarise(tmp_path / "secretb", against=first, image_size=33)
