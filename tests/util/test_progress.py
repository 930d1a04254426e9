"""The progress bar."""

import subprocess
import sys

SHOWN = """
import sys, time
from annoshift.util import progress
progress.QUIET_SECONDS = 0
sys.stderr.isatty = lambda: True
class Watcher:
    def find_spec(self, name, *rest):
        import threading
        if threading.current_thread() is not threading.main_thread():
            print(name)
sys.meta_path.insert(0, Watcher())
with progress.progress_bar("Reading") as step:
    step(progress.Counted("Embedding", 1, 2))
    time.sleep(1)
"""


def test_its_thread_imports_nothing_since_that_can_deadlock():
    done = subprocess.run([sys.executable, "-c", SHOWN], capture_output=True, text=True, check=True)
    assert "Embedding" in done.stderr and done.stdout == ""
