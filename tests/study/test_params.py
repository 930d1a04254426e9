from pathlib import Path

import pytest

from annoshift.study import overrides, params
from annoshift.study.stages.aggregate import induced
from annoshift.util.errors import InputError

FILE = Path(__file__).resolve().parents[2] / "params.yaml"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sed": "1"}, "sed is not a parameter. Did you mean seed?"),
        ({"trials": "1"}, "Did you mean tune.trials?"),
        ({"conditions.acquisition.blurr": "1"}, "Did you mean conditions.acquisition.blur?"),
        ({"model": "finetuned"}, "model is 'finetuned'. It should be 'frozen' or 'finetune'"),
        ({"split.disjoint": "yes"}, "split.disjoint is 'yes'. It should be true or false"),
        ({"threshold": "0,5"}, "threshold is '0,5'. It should be of type number"),
        ({"threshold": ".nan"}, "threshold is nan"),
        ({"split.positive_share": "8"}, "It should be less than 1"),
        ({"split.test": "0.9"}, "leave nothing to train on"),
        ({"tune.trials": "true"}, "tune.trials is True"),
        ({"conditions.annotation.cut": "5"}, "annotation names grade 5, but source.max_grade is 4"),
        ({"conditions.annotation.drop_grades": "[0]"}, "drop_grades and drop_share go together"),
        ({"conditions.no_shift": "null"}, "conditions.no_shift is None. It should hold `key: value` lines"),
        ({"conditions.a b;c.cut": "1"}, "'a b;c' can't name a condition"),
        ({"conditions.reference.cut": "1"}, "'reference' can't name a condition"),
        ({"only": "anotation"}, "there is no condition 'anotation'"),
        ({"seed.x": "1"}, "seed is a single value"),
        ({"schema": "2", "new": "1"}, "params.yaml has format 2"),
        ({"seed": "[1"}, "can't read '[1'"),
    ],
)
def test_a_mistake_is_named(make_params, changes, message):
    with pytest.raises(InputError) as error:
        make_params(changes)
    assert message in str(error.value)


def test_values_are_read_as_dvc_reads_them(make_params):
    read = make_params({"finetune.learning_rate": "3e-4", "split.disjoint": "True", "source.images": "2024"})
    assert (read.finetune.learning_rate, read.split.disjoint, read.source.images) == (3e-4, True, "2024")


@pytest.mark.parametrize("saved", [lambda text: text.replace("\n", "\r\n"), lambda text: "\ufeff" + text])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, saved):
    (tmp_path / "params.yaml").write_bytes(saved(FILE.read_text()).encode())
    assert params.load(tmp_path / "params.yaml") == params.load(FILE)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"seed: 0\nseed: 1\n", "line 2: found duplicate key"),
        (b"split:\n\ttest: 0.1\n", "line 2"),
        ("seed: 0".encode("utf-16"), "Save it as UTF-8"),
        (b"", "holds no `key: value` lines"),
        (b"seed: 0\n", "source is missing"),
    ],
)
def test_a_broken_file_is_named(tmp_path, content, message):
    (tmp_path / "params.yaml").write_bytes(content)
    with pytest.raises(InputError, match=f"params.yaml.*{message}"):
        params.load(tmp_path / "params.yaml")


def test_the_default_conditions_induce_what_they_are_called(make_params):
    defaults = make_params()
    found = {name: induced(defaults, name) for name in defaults.conditions}
    assert {name: causes for name, causes in found.items() if causes != (name,)} == {
        "acquisition_corrected": ("recoverable_acquisition", "no_shift"),
        "acquisition_and_annotation": ("recoverable_acquisition", "annotation"),
        "acquisition_and_prevalence": ("recoverable_acquisition", "prevalence"),
    }


def test_a_run_never_writes_into_a_folder_that_holds_something_else(tmp_path):
    (tmp_path / "params.yaml").write_text("mine")
    with pytest.raises(InputError, match="in use for something else"):
        overrides.claim(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
