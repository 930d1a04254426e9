"""Saved views of MLflow's run table.

Left alone, the UI opens on its page for traces, and its table shows no metric, no tag and no child run.
"""

import json
from collections.abc import Sequence

from annoshift.tracking.store import Store

_RUN_NAME = "attributes.`Run Name`"


def save_view(store: Store, experiment: str, name: str, *, kind: str, columns: Sequence[str]) -> str:
    """Save a table of the runs of one kind, and return its path in the UI.

    They are sorted by the tag of the same name as their kind. A column is `tags.NAME` or `metrics.NAME`.
    """
    keys = ["{}.`{}`".format(*column.split(".", 1)) for column in columns]
    view = {
        "searchFilter": f"tags.kind = '{kind}'",
        "orderByKey": f"tags.`{kind}`",  # in any order but by date, child runs aren't folded away
        "orderByAsc": True,
        "selectedColumns": keys,
        "columnOrder": [_RUN_NAME, *keys],
        "columnWidths": {_RUN_NAME: 420}
        | {key: 195 if key.startswith("tags") else 5 * len(key) for key in keys},
    }
    with store.reaching():
        store.client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{name}", json.dumps(view))
    return f"/#/experiments/{experiment}/runs?workflowType=machine_learning&viewStateShareKey={name}"
