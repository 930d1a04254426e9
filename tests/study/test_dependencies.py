"""dvc.yaml lists the code that each stage imports, or DVC would keep a result of older code."""

import re
from pathlib import Path

import grimp

from annoshift.study.__main__ import _STAGES
from annoshift.study.params import read_values

ROOT = Path(__file__).resolve().parents[2]
# Code that decides no output: plumbing, readers whose findings the check stage fingerprints, and the
# remedies and views that the study never asks for.
EXEMPT = r"""errors | files | parallel | domain | tracking.* | _remedies | remedy.* | read(?!\.images$).*
    | study\.(layout|params|progress|records|storage) | report\.(html|figures|remedies)"""
TABLES_ONLY = r"features\.pictures | many"
UNUSED = {  # what a stage imports, and has no output from
    "validate_source": r"study\.variants",
    "validate_variants": r"study\.degrade",
    "correct": r"assess | evidence.* | result | report.* | verdict | rules",
    "tune": r"evidence.* | study\.serving",
    "train": r"evidence.*",
    "synthetic": TABLES_ONLY + r"| report\.text",
    "sweeps": TABLES_ONLY + r"| report\.(json|text)",
}


def imported(graph, command):
    """The files of a stage's module and of all that it imports, as dvc.yaml spells them."""
    skipped = re.compile(rf"annoshift(\.({EXEMPT} | {UNUSED.get(command, '')}))?", re.VERBOSE)
    used, new = set(), {f"annoshift.study.{_STAGES[command].split(':')[0]}"}
    while new:
        used |= new
        found = set().union(*map(graph.find_modules_directly_imported_by, new))
        new = {module for module in found - used if not skipped.fullmatch(module)}
    files = [module.replace(".", "/") + ".py" for module in used if not graph.find_children(module)]
    return {file.replace("annoshift/study", "${study}").replace("annoshift", "${code}") for file in files}


def test_each_stage_lists_the_code_that_it_imports():
    graph = grimp.build_graph("annoshift", exclude_type_checking_imports=True, cache_dir=None)
    faults = []
    for name, stage in read_values(ROOT / "dvc.yaml")["stages"].items():
        stage = stage.get("do", stage)
        if stage.get("always_changed"):
            continue
        listed = {dep for dep in stage["deps"] if dep.startswith(("${code}", "${study}"))}
        needed = imported(graph, stage["cmd"].split()[1])
        faults += [f"{name} lacks {file}" for file in needed if not file.startswith(tuple(listed))]
        faults += [
            f"{name} doesn't use {dep}" for dep in listed if not any(f.startswith(dep) for f in needed)
        ]
    assert not faults, "\n".join(sorted(faults))
