"""For the processes that tests start: collecting garbage takes a quarter of the time to import MLflow."""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
