"""The version is here, and not in an install's metadata, since `mlflow run` runs the code uninstalled."""

VERSION = "0.1.0"
