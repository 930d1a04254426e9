"""One line of the benchmark's table, and the cost of one command."""

import subprocess
import sys
from dataclasses import dataclass

# A child's peak memory starts at its parent's, so a small process stands between.
_WATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Measured:
    work: str
    result: str
    target: str = ""
    met: bool | None = None  # None without a target

    def __str__(self) -> str:
        outcome = {True: "met", False: "**missed**", None: ""}[self.met]
        return f"| {self.work} | {self.result} | {self.target} | {outcome} |"


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float  # peak resident memory
    output: str


def cost(*arguments: str) -> Cost:
    """Of `annoshift` with these arguments, from the start of its process to the end."""
    command = [sys.executable, "-c", _WATCH, sys.executable, "-m", "annoshift", *arguments]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    output, _, last = done.stdout.rstrip().rpartition("\n")
    seconds, peak = map(float, last.split())
    return Cost(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9, output)
