"""A module for each stage of dvc.yaml. Its `run` takes the checked parameters."""

from pkgutil import iter_modules

NAMES = [module.name for module in iter_modules(__path__)]
