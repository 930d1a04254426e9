"""A module for each stage of dvc.yaml. Its `run` takes the checked parameters."""
