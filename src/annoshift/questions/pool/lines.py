"""The lines of scikit-learn and PyTorch that train a recipe from the table of `--out`.

Those of scikit-learn repeat the steps of `heads.py`. Users' names stand in them only as literals.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from annoshift.core.scale import Scale
from annoshift.questions.pool.heads import MOST_CATEGORIES, MOST_SDS, Encoding, Penalty

_MOST_LISTED = 8
FORMULA = re.compile(r'(^|[;,])[\s"]*[-+=@]')  # text that may get an apostrophe in front, in CSV
_MODULES = ("numpy as np", "pandas as pd", "torch", "torch.nn.functional as F")
_OF_SKLEARN = {
    "compose": ["make_column_transformer"],
    "decomposition": ["PCA"],
    "impute": ["SimpleImputer"],
    "linear_model": ["LogisticRegression", "Ridge"],
    "pipeline": ["make_pipeline"],
    "preprocessing": ["FunctionTransformer", "OneHotEncoder", "StandardScaler"],
}


@dataclass(frozen=True)
class Layout:
    """The table's columns, in all and by what they hold. A recipe has only those that it needs."""

    columns: tuple[str, ...]
    label: str
    encoding: Encoding
    weight: str | None = None
    terms: tuple[str, ...] = ()
    soft: tuple[str, ...] = ()
    guarded: bool = False  # a category or a class looks like a formula

    def listed(self, names: Sequence[str]) -> str:
        """Neighbouring columns: by name, or by place if they are many or a spreadsheet's guard may apply."""
        plain = all(name.isprintable() and not FORMULA.search(name) for name in names)
        if plain and len(names) <= _MOST_LISTED:
            return repr(list(names))
        first = self.columns.index(names[0])
        return f"list(table.columns[{first}:{first + len(names)}])"


def scikit_learn(
    recipe: str, layout: Layout, scale: Scale, penalty: Penalty, components: int | None, path: Path
) -> str:
    """They end with `predict`, which takes a table of new cases of A."""
    lines = _reading(recipe, layout, scale, path) + _encoding(layout, components)
    x, new = "encode.transform(table)", "encode.transform(cases)"
    if layout.terms:
        lines.append(
            f"sites = {penalty.site_weight} * table[{layout.listed(layout.terms)}]  # hardly penalised"
        )
        x, new = f"np.c_[{x}, sites]", f"np.c_[{new}, np.zeros((len(cases), {len(layout.terms)}))]"
    lines.append(f"X = {x}.astype(float)")
    given = f"X, table[{layout.label!r}]" + (f", table[{layout.weight!r}]" if layout.weight else "")
    if layout.soft and scale.numeric:
        given = f"X, table[{layout.soft[0]!r}]"
    elif layout.soft:
        lines += [f"chances = {_chances(layout, scale)}", "rows, labels = np.nonzero(chances)"]
        labels = "labels" if scale.yes_no else f"np.array({list(scale.levels)!r})[labels]"
        given = f"X[rows], {labels}, chances[rows, labels]"
    head = f"LogisticRegression(C=1 / {penalty.of_head:g}, solver='newton-cg', tol=1e-6)"
    if scale.numeric:
        head = f"Ridge(alpha={penalty.of_head:g})"
    predicted = f"predict({new})" if scale.numeric else f"predict_proba({new})" + "[:, 1]" * scale.yes_no
    lines += [
        f"model = {head}.fit({given})",
        "",
        "def predict(cases):",
        f"    return model.{predicted}",
    ]
    return _with_imports(lines)


def pytorch(recipe: str, layout: Layout, scale: Scale, path: Path) -> str:
    """They end with `loss`, which takes a network's outputs for some rows of the table."""
    outputs = 1 if scale.ordered else len(scale.levels)
    if layout.soft or scale.ordered:
        labels = f"table[{layout.listed(layout.soft or [layout.label])}].to_numpy('float32')"
    else:
        labels = (
            f"np.equal.outer(table[{layout.label!r}].to_numpy(), {list(scale.levels)!r}).astype('float32')"
        )
    lines, each = [*_reading(recipe, layout, scale, path), f"labels = torch.tensor({labels})"], "outputs"
    if layout.terms:
        lines += [
            f"sites = torch.tensor(table[{layout.listed(layout.terms)}].to_numpy('float32'))",
            f"terms = torch.zeros({len(layout.terms)}, {outputs}, requires_grad=True)  # train these too",
        ]
        each += " + sites[rows] @ terms"
    name = {"binary": "binary_cross_entropy_with_logits", "classes": "cross_entropy"}.get(
        scale.kind, "mse_loss"
    )
    each = f"F.{name}({each}, labels[rows], reduction='none')"
    if layout.weight and recipe != "a_only":
        lines.append(f"weights = torch.tensor(table[{layout.weight!r}].to_numpy('float32'))")
        each = f"(weights[rows] / weights.mean() * {each}.flatten())"
    lines += [
        "",
        f"def loss(outputs, rows):  # outputs has the shape (len(rows), {outputs})",
        f"    return {each}.mean()",
    ]
    return _with_imports(lines)


def _reading(recipe: str, layout: Layout, scale: Scale, path: Path) -> list[str]:
    """Categories and classes stay text, even if they read 01 or NA."""
    suffix, name = path.suffix.lower(), repr(path.as_posix())
    words = [*layout.encoding.categories, *([] if scale.ordered else [layout.label])]
    places = ", ".join(f"{layout.columns.index(column)}: str" for column in words)
    options = f", dtype={{{places}}}, keep_default_na=False, na_values=''" if words else ""
    options += ", engine='calamine'" * (suffix == ".xlsx")
    reader = {".csv": "csv", ".tsv": "table", ".xlsx": "excel", ".parquet": "parquet"}[suffix]
    lines = [f"table = pd.read_{reader}({name}{options * (suffix != '.parquet')})"]
    if layout.guarded and suffix.endswith("sv"):
        lines.append(
            r"""table = table.replace(r"(^|[;,])'(?=[-+=@\s\"])", r"\1", regex=True)  # guards for Excel"""
        )
    return lines + [f"table = table[table[{layout.weight!r}] > 0]"] * (recipe == "a_only")


def _encoding(layout: Layout, components: int | None) -> list[str]:
    own, lines, steps = layout.encoding, [], []
    if own.numbers:
        lines += [
            "numbers = make_pipeline(",
            *["    SimpleImputer(add_indicator=True, keep_empty_features=True),"] * own.gaps,
            f"    StandardScaler({'' if own.scaled else 'with_std=False'}),",
            f"    FunctionTransformer(np.clip, kw_args=dict(a_min=-{MOST_SDS}, a_max={MOST_SDS})),",
            ")",
        ]
        steps.append(f"    (numbers, {layout.listed(own.numbers)}),")
    if own.categories:
        lines.append(f"words = OneHotEncoder(handle_unknown='warn', max_categories={MOST_CATEGORIES})")
        steps.append(f"    (words, {layout.listed(own.categories)}),")
    lines += ["encode = make_column_transformer(", *steps, "    sparse_threshold=0,", ")"]
    if components:
        lines.append(f"encode = make_pipeline(encode, PCA({components}, iterated_power=2, random_state=0))")
    return [*lines, "encode.fit(table)"]


def _with_imports(lines: list[str]) -> str:
    """Only of what the lines use."""
    used = {node.id for node in ast.walk(ast.parse("\n".join(lines))) if isinstance(node, ast.Name)}
    imports = [f"import {module}" for module in _MODULES if module.split()[-1] in used]
    for module, names in _OF_SKLEARN.items():
        if wanted := [name for name in names if name in used]:
            imports.append(f"from sklearn.{module} import {', '.join(wanted)}")
    return "\n".join([*imports, "", *lines, ""])


def _chances(layout: Layout, scale: Scale) -> str:
    if scale.yes_no:
        return f"np.c_[1 - table[{layout.soft[0]!r}], table[{layout.soft[0]!r}]]"
    return f"table[{layout.listed(layout.soft)}].to_numpy()"
