"""Stage: try `annoshift pool`'s recipes in each condition, as heads on the frozen network's features.

A and B get different subjects here, also where they share them in the rest of the study: a B that repeats
A's images has nothing to add. No recipe sees the condition's settings or its verdict.
"""

import numpy as np

from annoshift.core.domain import Domain
from annoshift.questions.pool.run import pool
from annoshift.study import layout
from annoshift.study.params import REFERENCE, Params
from annoshift.study.problems import Problem, rows, scanner_changes
from annoshift.study.records import opened_store, recorded, rounded, sealed
from annoshift.study.reuse import Made, content
from annoshift.study.stages.split import lots
from annoshift.tracking import Run, Store
from annoshift.util.errors import InputError
from annoshift.util.parallel import one_thread, threaded

_MOST_IMAGES = 1000  # a side


def run(params: Params) -> None:
    made, waiting = Made("pool"), {}
    for name in params.conditions:
        a, b = domains(name, params)
        data = content(*(np.asarray(own) for side in (a, b) for own in (side.X, side.y, side.groups)))
        if made.lacks([layout.pooling(name)], name, data, params.seed, params.source.name):
            waiting[name] = a, b
    if waiting:
        store = opened_store()

        def make(name: str) -> None:
            _compare(name, *waiting[name], params, store)
            made.keep([layout.pooling(name)])

        with one_thread():
            threaded(make, list(waiting))
    made.finish(layout.POOL)


def domains(condition: str, params: Params) -> tuple[Domain, Domain]:
    """A and B, as corrected if they were. A has the same cases in every condition."""
    cases = rows((REFERENCE, condition), "all")
    features = Problem(condition, "corrected_domain").inputs("all", pixels=False)
    lot = np.array([int(own[:15], 16) for own in lots(cases["subject"], params.seed, "pool")])
    order, sides = np.argsort(lot, kind="stable"), []
    for in_b, name in enumerate("AB"):
        own = (cases["in_b"].to_numpy() == in_b) & (params.split.disjoint | (lot % 2 == in_b))
        kept = order[own[order]][:_MOST_IMAGES]
        sides.append(Domain(features[kept], cases["label"].to_numpy()[kept], groups=lot[kept], name=name))
    return sides[0], sides[1]


def _compare(name: str, a: Domain, b: Domain, params: Params, store: Store) -> None:
    """Log what `annoshift pool --mlflow` would, under the condition's name."""
    source, corrected = params.source.name, bool(scanner_changes(name))
    described = {"source": source, "seed": params.seed, "corrected": corrected}
    run = Run(f"pool {name} ({source})", described, tags={"kind": "pool", "condition": name})
    with recorded(store, run, layout.pooling(name)) as live:
        try:
            found = pool(a, b, seed=params.seed)._report().run()
        except InputError as error:  # too few subjects, which still leaves the study its verdicts
            live.update({"not_tried": str(error)})
            print(f"{name}: not tried. {error}")
            return
        recipes = []
        for own in found.children:
            title, tags = f"{name}: {own.name} ({source})", {**own.tags, "condition": name}
            recipes.append(sealed(Run(title, {**described, **own.params}, rounded(own.metrics, 5), tags)))
            store.log(recipes[-1], parent=live.id)
        live.update(found.tags, metrics=rounded(found.metrics, 5), children=recipes)
    print(f"{name}: the recipe to use is {found.tags['best']}")
