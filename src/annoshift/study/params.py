"""params.yaml: read as DVC reads it, and checked."""

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator
from ruamel.yaml import YAML, YAMLError

from annoshift.study import layout
from annoshift.util.errors import InputError, require_format

FILE = Path("params.yaml")
_FORMAT = 1  # a file without `schema` has this one
REFERENCE = "reference"  # domain A's name among the conditions' files

Share = Annotated[float, Field(gt=0, lt=1)]
Grade = Annotated[int, Field(ge=0)]
Count = Annotated[int, Field(ge=1)]


class _Section(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, allow_inf_nan=False)


class Source(_Section):
    images: Annotated[str, Field(min_length=1)]
    labels: str | None
    grade_column: str | None
    visit: str | None
    project: str | None
    max_grade: Count
    phantom_subjects: Annotated[int, Field(ge=20, le=100_000)]

    @field_validator("grade_column", "visit", "project", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> Any:
        """`project: 15` and `project: [15, 37]` are as good as text."""
        if isinstance(value, list):
            return ",".join(map(str, value))
        return str(value) if type(value) is int else value

    @property
    def phantoms(self) -> bool:
        return Path(self.images) == layout.PHANTOMS

    @property
    def name(self) -> str:
        """In characters that suit a run, a registered model and a folder."""
        return re.sub(r"[^A-Za-z0-9]+", "-", Path(self.images).resolve().stem).strip("-")[:40] or "images"


class Split(_Section):
    validation: Share
    test: Share
    own: bool
    disjoint: bool
    positive_share: Share | None

    @model_validator(mode="after")
    def _leaves_training(self) -> Self:
        if self.validation + self.test >= 1:
            raise ValueError("validation and test leave nothing to train on. Keep their sum under 1")
        return self


class Reference(_Section):
    cut: Count


class Condition(_Section):
    """How B is made from the source. The defaults change nothing."""

    cut: Count | None = None
    drop_grades: list[Grade] = []
    drop_share: Annotated[float, Field(ge=0, le=1)] = 0.0
    blur: Annotated[float, Field(ge=0, le=50)] = 0.0
    contrast: Annotated[float, Field(gt=0)] = 1.0
    harmonise: bool = False  # estimate the scanners' difference, correct it and diagnose again

    @model_validator(mode="after")
    def _drop_is_whole(self) -> Self:
        if bool(self.drop_grades) != ("drop_share" in self.model_fields_set):
            raise ValueError("drop_grades and drop_share go together. Give both, or neither")
        return self

    @property
    def degrades(self) -> bool:
        return self.blur != 0 or self.contrast != 1


class Tune(_Section):
    trials: Annotated[int, Field(ge=0, le=1000)]


class Frozen(_Section):
    weight_decay: Annotated[float, Field(gt=0)]
    balanced: bool


class Finetune(_Section):
    learning_rate: Annotated[float, Field(gt=0)]
    weight_decay: Annotated[float, Field(ge=0)]
    balanced: bool
    max_epochs: Count
    patience: Count
    min_gain: Annotated[float, Field(ge=0)]
    batch_size: Annotated[int, Field(ge=2)]


class Synthetic(_Section):
    rows: Annotated[int, Field(ge=100, le=1_000_000)]


class Sweeps(Synthetic):
    repeats: Annotated[int, Field(ge=2, le=1000)]


class Params(_Section):
    version: Count = Field(_FORMAT, alias="schema", exclude=True)
    seed: Annotated[int, Field(ge=0, lt=2**31)]
    source: Source
    split: Split
    reference: Reference
    conditions: dict[str, Condition]
    model: Literal["frozen", "finetune"]
    domain_model: Literal["same", "frozen"]
    weights: str | None
    tune: Tune
    frozen: Frozen
    finetune: Finetune
    threshold: Share
    synthetic: Synthetic
    sweeps: Sweeps

    @field_validator("conditions")
    @classmethod
    def _names_suit_files(cls, conditions: dict[str, Condition]) -> dict[str, Condition]:
        if not conditions:
            raise ValueError("it is empty. Give at least one, such as `no_shift: {}`")
        for name in conditions:
            if name == REFERENCE or not re.fullmatch(r"[a-z][a-z0-9_]{0,49}", name):
                raise ValueError(
                    f"{name!r} can't name a condition. Use up to 50 small letters, digits and _, "
                    f"starting with a letter, and not {REFERENCE!r}"
                )
        return conditions

    @model_validator(mode="after")
    def _grades_exist(self) -> Self:
        for name in self.variants:
            highest = max([self.cut(name), *self.condition(name).drop_grades])
            if highest > self.source.max_grade:
                raise ValueError(
                    f"{name} names grade {highest}, but source.max_grade is {self.source.max_grade}. "
                    "Correct one of them"
                )
        return self

    @property
    def variants(self) -> tuple[str, ...]:
        """The names of A and of each B."""
        return REFERENCE, *self.conditions

    @property
    def title(self) -> str:
        """Such as `knees, fine-tuned, disjoint subjects`."""
        share = self.split.positive_share
        parts = {
            "synthetic phantoms" if self.source.phantoms else self.source.name: True,
            "fine-tuned" if self.model == "finetune" else "frozen network": True,
            "disjoint subjects": self.split.disjoint,
            f"{share or 0:.0%} positives": share is not None,
        }
        return ", ".join(part for part, applies in parts.items() if applies)

    @property
    def cross_fits(self) -> bool:
        """Disjoint subjects leave too small a test split, so every row is predicted by heads without it."""
        return self.split.disjoint and self.model == "frozen"

    @property
    def evaluated(self) -> str:
        """The split that the verdicts rest on."""
        return "all" if self.cross_fits else "test"

    def condition(self, name: str) -> Condition:
        """A condition of B, or under the name REFERENCE domain A, which changes nothing."""
        if name != REFERENCE and name not in self.conditions:
            raise InputError(f"{FILE} has no condition {name!r}. It has {', '.join(self.conditions)}.")
        return self.conditions.get(name, Condition())

    def cut(self, name: str) -> int:
        return self.condition(name).cut or self.reference.cut


def yaml() -> YAML:
    """YAML 1.2, as in DVC, where 1e-4 is a number and `no` is a word."""
    reader = YAML(typ="safe", pure=True)
    reader.default_flow_style = False
    reader.representer.sort_base_mapping_type_on_output = False
    return reader


def read_values(path: Path = FILE) -> dict[str, Any]:
    """The file's values, unchecked."""
    try:
        values = yaml().load(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}. Run this in the project's folder.") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text, which DVC needs. Save it as UTF-8.") from None
    except YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        where = f"{path}, line {mark.line + 1}" if mark else path
        raise InputError(f"{where}: {problem}. Correct the YAML, and indent with spaces.") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} holds no `key: value` lines. Restore it with: git checkout {path}")
    return values


def load(path: Path = FILE) -> Params:
    return checked(read_values(path), str(path))


def checked(values: Mapping[str, Any], origin: str) -> Params:
    """The parameters, or one error that lists every fault."""
    if isinstance(version := values.get("schema"), int):
        require_format(origin, version, _FORMAT)
    try:
        return Params.model_validate(values)
    except ValidationError as error:
        faults = [_fault(dict(fault), values) for fault in error.errors()]
        raise InputError("\n".join(f"{origin}: {fault}" for fault in faults)) from None


def _fault(fault: dict[str, Any], values: Mapping[str, Any]) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        return f"{key} is not a parameter. {_suggestion(key, values)}"
    if fault["type"] == "missing":
        return f"{key} is missing. Add it; `git show HEAD:{FILE}` gives its default."
    if fault["type"] == "value_error":
        return f"{key + ': ' if key else ''}{fault['ctx']['error']}."
    if fault["type"] in ("model_type", "dict_type"):
        return f"{key} is {fault['input']!r}. It should hold `key: value` lines, or be {{}}."
    wanted = fault["msg"].replace("Input should", "It should").replace("a valid boolean", "true or false")
    return f"{key} is {fault['input']!r}. {wanted.replace('a valid ', 'of type ')}."


def _suggestion(key: str, values: Mapping[str, Any]) -> str:
    conditions = values.get("conditions")
    named = conditions if isinstance(conditions, dict) else {}
    in_use = [
        f"conditions.{name}.{k}" for name, held in named.items() if isinstance(held, dict) for k in held
    ]
    possible = [f"conditions.{name}.{field}" for name in named for field in Condition.model_fields]
    known = [name for name in (*_keys(Params), *in_use, *possible) if name in possible or name not in in_use]
    close = [name for name in known if name.endswith(f".{key}")] or get_close_matches(key, known, n=1)
    return f"Did you mean {close[0]}?" if close else f"{FILE} describes them all."


def _keys(section: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in section.model_fields.items():
        yield prefix + (field.alias or name)
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from _keys(field.annotation, f"{prefix}{name}.")
