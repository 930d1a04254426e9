"""The report of `pool`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from annoshift.core.evidence import Estimate
from annoshift.questions.pool import prose
from annoshift.questions.pool.handover import Handover
from annoshift.questions.pool.records import Comparison, Score
from annoshift.report import repeat
from annoshift.report.json import SCHEMA
from annoshift.report.model import Alarm, Brief, Report, Step, Table
from annoshift.tracking.runs import Run, known

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class PoolReport(Report[Comparison]):
    command, words = "pool", prose.WORDS

    def __init__(self, result: Comparison, handover: Handover) -> None:
        super().__init__(result)
        self.handover = handover

    def title(self) -> str:
        terms = prose.Terms(self.result)
        return f"Training on {terms.a} and {terms.b}"

    def verdict(self) -> str:
        return prose.verdict(self.result)

    def brief(self) -> Brief:
        return prose.brief(self.result, path.name if (path := self.handover.path) else None)

    def tables(self, most: int) -> list[Table]:
        return prose.tables(self.result)

    def assumptions(self) -> Sequence[str]:
        return prose.ASSUMPTIONS

    def steps(self) -> list[Step]:
        """Code starts on a line of its own, so that the terminal doesn't indent it."""
        handover, first = self.handover, "Write the table with --out pooled.csv. " * (not self.handover.path)
        steps = [(f"{first}These lines train the chosen model on every case.", handover.scikit_learn())]
        if "path" in handover.names or "text" in handover.names:
            own = "To train a network of your own on the table's images or texts, use this loss."
            steps.append((own, handover.pytorch()))
        return [(text, f"\n{lines}") for text, lines in steps]

    def methods(self) -> str:
        return prose.methods(self.result)

    def figure(self) -> Figure:
        from annoshift.questions.pool.figure import draw

        return draw(self.result)

    def caption(self) -> str:
        return prose.caption(self.result)

    def data(self) -> dict[str, Any]:
        result = self.result
        plain = "best", "tied", "with_b", "effect", "undecided", "folds", "held_out", "folds_aligned"
        return {
            "schema": SCHEMA,
            "answer": self.answer(),
            **{key: getattr(result, key) for key in plain},
            "loss": "squared_error" if result.scale.numeric else "brier",
            "recipes": {name: asdict(own) for name, own in result.recipes.items()},
            "worth": result.worth and asdict(result.worth),
            "learning_curve": list(map(asdict, result.curve)),
            "target": asdict(result.a),
            "others": list(map(asdict, result.others)),
            "labels": {"kind": result.scale.kind, "levels": result.scale.levels},
            "unit": result.scale.unit,
            "confidence_level": result.confidence_level,
            "code": self.handover.scikit_learn(),
            "warnings": result.warnings,
            "guesses": list(map(asdict, result.guesses)),
            "settings": result.settings,
        }

    def again(self, files: Sequence[str]) -> str:
        if files:
            return super().again(files)
        return repeat.call(self.result.settings, self.command, many=len(self.result.others) > 1)

    def run(self) -> Run:
        """Each recipe is a run of its own, so that MLflow can compare them."""
        result = self.result
        worth = (
            {f"worth_{name}": cases for name, cases in asdict(result.worth).items()} if result.worth else {}
        )
        return Run(
            f"pool for {result.a.name}",
            {"domain_a": result.a.name},
            _metrics(result.recipes[result.best]) | known(**worth),
            {"kind": self.command, "best": result.best, "effect": result.effect},
            children=[
                Run(
                    name,
                    {"recipe": name},
                    _metrics(own),
                    {"kind": "recipe", "chosen": str(name == result.best).lower()},
                )
                for name, own in result.recipes.items()
            ],
        )

    def alarm(self) -> Alarm:
        result = self.result
        costly = result.recipes["pooled"].against_best.low > 0
        return Alarm(
            costly, result.undecided, costly or result.effect != "helps", " enough to matter for training"
        )


def _metrics(score: Score) -> dict[str, float]:
    each: dict[str, Estimate | None] = vars(score)
    values = known(**{name: own.value for name, own in each.items() if own})
    return values | known(difference_low=score.difference.low, difference_high=score.difference.high)
