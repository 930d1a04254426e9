"""Fail if dvc.lock is out of date. It needs no data, so it gives the same answer on any clone and any CPU.

Code, parameters and commands are compared with the lock. A file that a stage makes is not looked at: its hash
as an input must equal its hash as an output, which shows that every later stage was run again too.
"""

import sys

from dvc.dependency import ParamsDependency
from dvc.repo import Repo


def faults(repo):
    outs = {out.fs_path: out for out in repo.index.outs}
    for stage in repo.index.stages:
        if stage.is_data_source:
            continue
        if stage.changed_stage():
            yield f"{stage.addressing}: its command changed, or it never ran"
            continue
        for out in stage.outs:
            in_git = not out.use_cache and repo.scm.is_tracked(out.fs_path)
            if not out.hash_info or (in_git and out.workspace_status()):
                yield f"{stage.addressing}: its output {out} is not the one in the lock"
        for dep in stage.deps:
            if change := changed(dep, outs):
                yield f"{stage.addressing}: {change} changed"


def changed(dep, outs):
    if isinstance(dep, ParamsDependency):
        status = dep.workspace_status().get(str(dep))
        return status and f"the parameter {', '.join(status) if isinstance(status, dict) else dep}"
    if dep.fs_path in outs:
        return dep.hash_info != outs[dep.fs_path].hash_info and dep
    return dep.workspace_status() and dep


if __name__ == "__main__":
    with Repo(".") as repo:
        found = list(faults(repo))
    if found:
        advice = "dvc.lock is out of date. Run `dvc repro`, then commit dvc.lock and results/metrics.json."
        sys.exit("\n".join([*found, advice]))
    print("dvc.lock is up to date")
