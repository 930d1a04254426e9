"""Runs inside NannyML's environment: the months of each table's second year in which it raises an alert.

The first year is its reference, so it has seen every season. Thresholds are its defaults.
"""

import json
import sys
import warnings
from pathlib import Path

import nannyml
import pandas as pd
from sklearn.linear_model import LogisticRegression

INPUTS = ["x1", "x2", "x3"]


def answer(file: str) -> dict:
    table = pd.read_csv(file, parse_dates=["date"]).sort_values("date", ignore_index=True)
    first = table["date"].dt.year == table["date"].dt.year.min()
    model = LogisticRegression().fit(table.loc[first, INPUTS], table.loc[first, "label"])
    table = table.assign(chance=model.predict_proba(table[INPUTS])[:, 1], guess=model.predict(table[INPUTS]))
    monthly = {"timestamp_column_name": "date", "chunk_period": "M"}
    calculators = {
        "labels": nannyml.UnivariateDriftCalculator(["label"], treat_as_categorical=["label"], **monthly),
        "performance": nannyml.PerformanceCalculator(
            ["roc_auc", "accuracy"],
            "label",
            "classification_binary",
            y_pred="guess",
            y_pred_proba="chance",
            **monthly,
        ),
    }
    months = {}
    for name, calculator in calculators.items():
        found = calculator.fit(table[first]).calculate(table[~first]).filter(period="analysis").to_df()
        alerts = found.xs("alert", axis=1, level=-1).any(axis=1)
        months[name] = [12 + month for month, alert in enumerate(alerts) if alert]
    return months


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    Path("answers.json").write_text(json.dumps([answer(file) for file in sys.argv[1:]]))
