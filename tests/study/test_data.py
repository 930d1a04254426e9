"""Splits and variants, and the validation that guards them."""

import shutil

import numpy as np
import pandas as pd
import pytest

from annoshift.study import layout, storage
from annoshift.study.degrade import degrade
from annoshift.study.phantoms import draw_phantoms
from annoshift.study.stages import ingest, validate
from annoshift.study.stages.ingest import manifest as manifest_of
from annoshift.study.stages.split import split
from annoshift.study.stages.variants import cases
from annoshift.util.errors import InputError

pytestmark = pytest.mark.xdist_group("study")  # so that one worker imports Great Expectations


@pytest.fixture(scope="module")
def manifest():
    rng = np.random.default_rng(0)
    subjects = np.repeat([f"{number:04}" for number in range(1000)], 2)
    table = pd.DataFrame({"subject": subjects, "side": ["L", "R"] * 1000, "split": ""})
    table = table.assign(
        file=table.subject + table.side, grade=rng.choice(5, 2000, p=[0.4, 0.2, 0.25, 0.12, 0.03])
    )
    return manifest_of(rng.integers(0, 256, (2000, 4, 4), np.uint8), table)


@pytest.fixture
def make_splits(manifest, make_params):
    def make(changes=None, table=manifest):
        params = make_params(changes)
        return split(table, params.split, cut=2, seed=params.seed)

    return make


def test_each_stratum_of_subjects_is_split_70_15_15(make_splits):
    subjects = make_splits().groupby("subject").agg(grade=("grade", "max"), splits=("split", set))
    assert (subjects.splits.map(len) == 1).all()
    counts = pd.crosstab(subjects.grade, subjects.splits.map(min))[["train", "val", "test"]]
    assert counts.sum().tolist() == [700, 150, 150]
    assert np.abs(counts - np.outer(counts.sum(axis=1), [0.7, 0.15, 0.15])).max().max() < 1.5


def test_the_split_depends_on_the_seed_and_not_on_row_order(make_splits, manifest):
    first = make_splits()
    assert first.equals(make_splits(table=manifest.sample(frac=1, random_state=0)).sort_index())
    assert (first.split != make_splits({"seed": "1"}).split).mean() == pytest.approx(0.465, abs=0.06)


def test_disjoint_domains_share_no_subject_and_have_the_same_case_mix(make_splits, make_params):
    splits, params = make_splits({"split.disjoint": "true"}), make_params()
    a, b = cases(splits, params, "reference"), cases(splits, params, "no_shift")
    assert not set(a.subject) & set(b.subject)
    assert len(a) == len(b) == 1000
    assert a.label.mean() == pytest.approx(b.label.mean(), abs=0.03)


def test_thinning_keeps_every_negative_and_reaches_the_share(make_splits, manifest):
    thinned = make_splits({"split.positive_share": "0.08"})
    assert (thinned.grade < 2).sum() == (manifest.grade < 2).sum()
    assert (thinned.grade >= 2).mean() == pytest.approx(0.08, abs=0.001)
    with pytest.raises(InputError, match="thinning can only lower that"):
        make_splits({"split.positive_share": "0.9"})


def test_the_users_own_split_is_kept_if_it_is_whole(make_splits, manifest):
    own = manifest.assign(split=np.repeat(["train", "val", "test"], [1000, 500, 500]))
    assert make_splits({"split.own": "true"}, own).split.equals(own.split)
    with pytest.raises(InputError, match="the source has no test images"):
        make_splits({"split.own": "true"}, own[:1500])


def test_variants_are_the_thesis_conditions(make_splits, make_params):
    splits, params = make_splits(), make_params()
    a, lenient, sicker, both = (
        cases(splits, params, name)
        for name in ("reference", "annotation", "prevalence", "prevalence_and_annotation")
    )
    assert a.label.tolist() == (splits.grade >= 2).tolist()
    assert lenient.label.tolist() == (splits.grade >= 1).tolist()
    kept = sicker.grade.value_counts() / a.grade.value_counts()
    assert kept.sort_index().tolist() == pytest.approx([0.2, 1, 1, 1, 1], abs=0.003)
    assert both.image.equals(sicker.image)
    assert both.label.tolist() == (both.grade >= 1).tolist()


def test_subjects_stay_text_between_stages(tmp_path):
    storage.write_table(tmp_path / "t.csv", pd.DataFrame({"subject": ["007", "7", "NA", "a,b"], "grade": 1}))
    assert storage.read_table(tmp_path / "t.csv").subject.tolist() == ["007", "7", "NA", "a,b"]


def test_ingest_follows_what_a_manifest_says_and_not_how_it_is_saved(tmp_path, write_folder, make_params):
    inside, outside = (sorted(write_folder(tmp_path / name, 2).rglob("*.png"))[0] for name in ("in", "out"))
    labels = tmp_path / "labels.csv"
    source = make_params({"source.images": str(tmp_path / "in"), "source.labels": str(labels)}).source

    def named(text):
        labels.write_text(text)
        return ingest.source_fingerprint(source)

    text = f"path,subject,grade\n{inside},s1,0\n{outside},s2,3\n"
    first = named(text)
    assert named(text.replace(",", ";")) == first
    assert named(text.replace("s2,3", "s2,1")) != first
    outside.write_bytes(outside.read_bytes() + b" ")  # DVC watches only the source folder
    assert named(text) != first


def test_ingest_takes_grades_from_an_oai_label_file(tmp_path, monkeypatch, write_folder, make_params):
    monkeypatch.chdir(tmp_path)
    write_folder(tmp_path / "hips", 1)
    rows = ["ID|hip|READPRJ|V00HOA|V06HOA", "9000000|1: Right|15|0|3", "9000000|2: Left|15|0|1"]
    (tmp_path / "hxr_sq00.txt").write_text("\n".join([*rows, "9000000|2: Left|37|0|4"]))
    source = {"images": "hips", "labels": "hxr_sq00.txt", "grade_column": "HOA", "visit": "V06"}
    ingest.run(
        make_params({f"source.{key}": value for key, value in (source | {"project": "37,15"}).items()})
    )
    table = storage.read_table(layout.MANIFEST)
    assert dict(zip(table.subject + table.side, table.grade, strict=True)) == {"9000000L": 4, "9000000R": 3}
    assert storage.read_array(layout.IMAGES).shape == (2, 160, 160)


def test_ingest_reads_dicom_as_diagnose_does_and_takes_its_patients(shared, folder, make_params):
    """But a CT slice keeps its own window: a registered model sees one file, and so no run's window."""
    from pydicom import dcmread

    from annoshift.read.images.pictures import read_image
    from tests.helpers import load_embedded

    for grade, name in ((0, "RG1_J2KI.dcm"), (0, "RG3_J2KI.dcm"), (1, "CT_small.dcm")):
        (folder.root / f"scans/{grade}").mkdir(parents=True, exist_ok=True)
        shutil.copy(shared / "dicom" / name, f"scans/{grade}")
    ingest.run(make_params({"source.images": "scans"}))
    seen = load_embedded("scans", "scans", image_size=160, cache=False).samples[0].pictures
    images = storage.read_array(layout.IMAGES)
    np.testing.assert_array_equal(images[:2], seen.pixels(np.arange(2)))
    np.testing.assert_array_equal(images, [read_image(path) for path in seen.paths])
    assert storage.read_table(layout.MANIFEST).subject.tolist() == [
        dcmread(path).PatientID for path in seen.paths
    ]


def passes(checks):
    return {outcome.success for _, outcome in validate.evaluate(checks)} == {True}


def failure(checks):
    with pytest.raises(InputError) as error:
        validate.require(validate.evaluate(checks))
    return str(error.value)


def test_validation_names_the_rows_at_fault(manifest, make_params):
    spoilt = manifest.copy()
    spoilt.loc[3, "grade"], spoilt.loc[8, "digest"], spoilt.loc[10, "subject"] = 9, spoilt.digest[4], ""
    message = failure(validate.source_checks(spoilt, (2000,), make_params()))
    assert "from 0 to 4. Not so for 0001R (grade 9)." in message
    assert f"Not so for 0002L (digest {spoilt.digest[4]}), 0004L (digest" in message
    assert "every image has a subject. Not so for 0005L" in message
    assert message.count("- Expected") == 3


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table[:0], "both classes"),
        (lambda table: table.drop(columns="grade"), "has its columns"),
    ],
)
def test_an_empty_or_misshapen_manifest_fails(manifest, make_params, spoil, message):
    table = spoil(manifest)
    assert message in failure(validate.source_checks(table, (len(table),), make_params()))


def test_a_subject_in_two_splits_fails(make_splits):
    splits = make_splits()
    splits.loc[[0, 1], "split"] = ["train", "test"]
    assert "Not so for 0000 (splits 2)." in failure(validate.split_checks(splits))


@pytest.mark.parametrize(
    ("made", "claimed", "message"),
    [
        ("no_shift", "annotation", "annotation is positive from grade 1 up"),
        ("no_shift", "prevalence", "prevalence drops 80% of grades [0]. Not so for test grade 0"),
        ("prevalence", "no_shift", "no_shift drops nothing"),
    ],
)
def test_a_variant_that_is_not_what_it_claims_fails(make_splits, make_params, made, claimed, message):
    splits, params = make_splits(), make_params()
    table = cases(splits, params, made)
    assert passes(validate.variant_checks(made, table, splits, params))
    assert message in failure(validate.variant_checks(claimed, table, splits, params))


def test_shared_subjects_fail_where_they_should_be_disjoint(make_splits, make_params):
    table = cases(make_splits(), make_params(), "no_shift")
    disjoint = make_params({"split.disjoint": "true"})
    assert "and 990 more" in failure([validate.sharing_check("no_shift", table, table, disjoint)])


@pytest.mark.parametrize(("blur", "contrast"), [(0, 0.7), (1.4, 1), (2, 0.7)])
def test_images_with_another_blur_or_contrast_fail(make_params, blur, contrast):
    archive, table, params = draw_phantoms(2, seed=0)[0], pd.DataFrame({"image": range(4)}), make_params()

    def checks(images):
        return [validate.image_check("acquisition", table, images, archive, params)]

    assert passes(checks(degrade(archive, blur=1.4, contrast=0.7)))
    assert "have blur 1.4 and contrast 0.7" in failure(checks(degrade(archive, blur=blur, contrast=contrast)))
