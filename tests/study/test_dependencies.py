"""dvc.yaml lists the code that each stage imports, or DVC would keep a result of older code."""

import re
from pathlib import Path

import grimp

from annoshift.study.params import read_values

ROOT = Path(__file__).resolve().parents[2]
# Code that decides no output: plumbing, logging, and what the study never asks for.
EXEMPT = r"""util.* | tracking.* | questions\.(raters|drift|outlines|exchange).* | labels.*
    | core\.(arrays|domain|options|settings) | study\.(layout|params|records|storage|reuse|publish)"""
READERS = r"read.* | inputs\.load"  # which plain arrays pass through unchanged
WORDS = r"report.* | questions\.diagnose\.prose.*"
REMEDIES = r"questions\.(reread|align).*"
UNUSED = {  # what a stage imports, and has no output from
    "ingest": r"inputs.* | engine.* | read\.(sources|limits|infer.*|tables.*)",
    "validate": r"study\.degrade",
    "correct": rf"core\.(?!scanner).* | engine\.(?!models).* | {WORDS} | .*\.split",
    "embed": r"read.* | core.* | .*\.split",
    "tune": r"core.* | report.* | study\.serving | .*\.split",
    "train": r"core.* | read.*",
    "diagnose": r"report\.terms | questions\.diagnose\.prose.* | engine\.models.* | .*\.split",
    "pool": rf"{READERS} | {WORDS}",
    "synthetic": rf"{READERS} | {REMEDIES}",
    "sweeps": rf"{READERS} | {WORDS} | {REMEDIES}",
    "aggregate": rf"{REMEDIES} | engine\.(evidence|gap|models).* | study\.problems",
}


def imported(graph, stage):
    """The files of a stage's module and of all that it imports, as dvc.yaml spells them."""
    skipped = re.compile(rf"annoshift(\.({EXEMPT} | {UNUSED.get(stage, '')}))?", re.VERBOSE)
    used, new = set(), {f"annoshift.study.stages.{stage}"}
    while new:
        used |= new
        found = set().union(*map(graph.find_modules_directly_imported_by, new))
        new = {module for module in found - used if not skipped.fullmatch(module)}
    files = [module.replace(".", "/") + ".py" for module in used if not graph.find_children(module)]
    return {file.replace("annoshift", "${code}") for file in files}


def test_each_stage_lists_the_code_that_it_imports():
    graph = grimp.build_graph("annoshift", exclude_type_checking_imports=True, cache_dir=None)
    faults = []
    for name, stage in read_values(ROOT / "dvc.yaml")["stages"].items():
        listed = {dep for dep in stage["deps"] if dep.startswith("${code}")}
        needed = imported(graph, name)
        faults += [f"{name} lacks {file}" for file in needed if not file.startswith(tuple(listed))]
        faults += [
            f"{name} doesn't use {dep}" for dep in listed if not any(f.startswith(dep) for f in needed)
        ]
    assert not faults, "\n".join(sorted(faults))
