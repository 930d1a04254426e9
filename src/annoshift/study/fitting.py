"""What the stages that tune and train share: each distinct model is fitted once, and on all cores."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from annoshift.study.learners import is_frozen
from annoshift.study.params import Params
from annoshift.study.problems import Problem
from annoshift.study.records import as_fields, from_fields
from annoshift.study.reuse import Made, content
from annoshift.tracking import Run
from annoshift.util.parallel import one_thread, threaded


def identity(problem: Problem, params: Params, splits: Sequence[str] = ("train", "val")) -> list[Any]:
    """All that decides a model. Conditions that differ in none of it share the model."""
    frozen = is_frozen(problem, params)
    data = [content(*problem.data(split, pixels=not frozen)) for split in splits]
    return [data, problem.domain, (params.frozen if frozen else params.finetune).model_dump(), params.seed]


def once_each(
    made: Made,
    keys: dict[Problem, str],
    params: Params,
    files: Callable[[Problem], Sequence[Path]],
    work: Callable[[Problem], Run],
) -> dict[Problem, Run]:
    """Each problem's run and `files`. `work` makes them, for the first problem of each key that is new."""
    waiting: dict[str, Problem] = {}
    for problem, key in keys.items():
        if key not in waiting and made.reuse(key, files(problem)) is None:
            waiting[key] = problem

    def make(problem: Problem) -> None:
        made.keep(keys[problem], files(problem), run=as_fields(work(problem)))

    heads = [problem for problem in waiting.values() if is_frozen(problem, params)]
    with one_thread():  # each, so that the number of cores changes no digit
        threaded(make, sorted(heads, key=lambda problem: not problem.domain))  # the longest first
    for problem in waiting.values():
        if problem not in heads:
            make(problem)
    print(f"{len(set(keys.values()))} distinct models serve as {len(keys)}, and {len(waiting)} are new")
    notes = {problem: made.reuse(key, files(problem)) for problem, key in keys.items()}
    return {problem: from_fields(own["run"]) for problem, own in notes.items() if own}


def labelled(run: Run, problem: Problem, name: str, **more: Any) -> Run:
    """A shared model's run, under this problem's own names. Its fingerprint stays, so it is logged once."""
    tags = {key: value for key, value in run.tags.items() if not key.startswith("dvc.")}
    tags |= {"condition": problem.variant, "role": problem.role}
    return replace(
        run, name=f"{name} {problem.title}", tags=tags | problem.hashes(), datasets=problem.datasets(), **more
    )
