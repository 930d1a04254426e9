"""The one package that talks to MLflow. It imports MLflow only when a store is opened."""

from annoshift.tracking.address import shown_uri
from annoshift.tracking.runs import Run
from annoshift.tracking.store import Store, check_store, log_run

__all__ = ["Run", "Store", "check_store", "log_run", "shown_uri"]
