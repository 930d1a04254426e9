"""A run that is open, to which the work logs as it goes."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any

from annoshift.tracking.runs import FINGERPRINT, Run, is_generated

_LONGEST_PARAM = 6000


class Live:
    """It remembers what it has sent, so that each `update` adds only what is new."""

    def __init__(
        self, client: Any, reaching: Callable[[], AbstractContextManager[None]], run_id: str, *, new: bool
    ) -> None:
        """Every use of MLflow's `client` is made within `reaching`."""
        self._client, self._reaching, self.id = client, reaching, run_id
        self._params: set[str] = set()
        self._sent: set[tuple[Any, ...]] = set()
        self._own_name = False
        if not new:
            with reaching():
                held = client.get_run(run_id)
                curves = (client.get_metric_history(run_id, name) for name in held.data.metrics)
                self._sent = {(point.key, point.step, point.value) for curve in curves for point in curve}
            self._params = set(held.data.params)
            self._own_name = "kind" not in held.data.tags and not is_generated(held.info.run_name)
            self._own_name |= held.data.tags.get("named_by") == "user"

    def update(self, run: Run) -> None:
        """MLflow lets no parameter change, so the first value stays. So does a name that the user gave."""
        from mlflow.entities import Metric, Param, RunTag

        now = int(time.time() * 1000)
        points = [(name, 0, float(value)) for name, value in run.metrics.items()]
        points += [(name, x, y) for name, curve in run.curves.items() for x, y in enumerate(curve, 1)]
        metrics = [Metric(name, y, now, x) for name, x, y in self._new(points)]
        params = [Param(key, value) for key, value in _flattened(run.params) if key not in self._params]
        self._params |= {param.key for param in params}
        tags = {**run.tags, **({"named_by": "user"} if self._own_name else {"mlflow.runName": run.name})}
        tags |= {FINGERPRINT: run.fingerprint} if run.fingerprint else {}
        datasets = [_dataset(**dict(items)) for items in self._new([tuple(d.items()) for d in run.datasets])]
        client = self._client
        with self._reaching():
            client.log_batch(self.id, metrics, params, [RunTag(*tag) for tag in self._new([*tags.items()])])
            if datasets:
                client.log_inputs(self.id, datasets)
            for (path,) in self._new([(str(path),) for path in run.artifacts]):
                client.log_artifact(self.id, path)

    def _new(self, items: list[Any]) -> list[Any]:
        new = [item for item in items if item not in self._sent]
        self._sent.update(new)
        return new


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, Mapping) and value:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            text = value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)
            yield re.sub(r"[^\w\-. ]", "_", f"{prefix}{key}"), text[:_LONGEST_PARAM]


def _dataset(name: str, digest: str, path: str, rows: int, context: str) -> Any:
    """What `mlflow.log_input` logs: a description of the data, and none of its rows."""
    from mlflow.entities import Dataset, DatasetInput, InputTag

    source, profile = json.dumps({"uri": path}), json.dumps({"num_rows": rows})
    dataset = Dataset(name, digest, "local", source, profile=profile)
    return DatasetInput(dataset, [InputTag("mlflow.data.context", context)])
