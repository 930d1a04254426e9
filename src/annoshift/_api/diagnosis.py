"""The function that most users call."""

from dataclasses import replace
from typing import Any

from annoshift._api.keywords import check_tolerance, keywords_of
from annoshift._api.results import Comparisons, Diagnosis
from annoshift._compare.fitter import Task
from annoshift._compare.many import compare_many
from annoshift._compare.pair import compare
from annoshift.core.result import Origin
from annoshift.core.settings import Settings
from annoshift.features.pictures import load
from annoshift.remedy.apply import SecondOpinions


@keywords_of(Settings)
def diagnose(a: Any, b: Any = None, **keywords: Any) -> Diagnosis | Comparisons:
    """Say whether domains differ in grading, case mix or acquisition, and by how much.

    A domain is a site, a grader or any other source of labelled cases. Each keyword is also a flag of
    `annoshift diagnose`. A list may be a Python list, or text with commas.

    Parameters
    ----------
    a, b : DataFrame, path or Domain
        The two domains, of which `a` is the reference. Or `a` is one table whose `domain` column names two
        or more domains, or a mapping from names to domains.
    {options}

    Returns
    -------
    Diagnosis or Comparisons
        The second for more than two domains: each against `reference`, or else against the rest.

    Raises
    ------
    InputError
        Where the input can't be read, or could mean two things.

    Examples
    --------
    Two synthetic clinics, of which the second gives a 2 to some knees that the first would call a 1:

    >>> import annoshift
    >>> from annoshift.cli.demo import tables
    >>> north, south = tables().values()
    >>> result = annoshift.diagnose(north, south, label="grade", group="patient")
    >>> result.verdict
    'annotation'
    >>> [round(end, 2) for end in result.bounds]
    [0.17, 0.23]
    """
    settings = Settings(**keywords)
    dataset = load(a, b, settings)
    check_tolerance(dataset.scale, settings)
    origin = Origin(a, b, settings, many=len(dataset.samples) > 2)
    opinions, task = SecondOpinions.read(origin, dataset), Task.of(dataset, settings)
    warnings = (*dataset.warnings, *opinions.notes)
    about: dict[str, Any] = {"settings": settings.recorded, "guesses": dataset.guesses}
    if origin.many:
        many = compare_many(dataset, task)
        each = {name: opinions.applied(replace(one, origin=origin)) for name, one in many.comparisons.items()}
        return Comparisons._of(replace(many, comparisons=each, warnings=warnings + many.warnings, **about))
    result = compare(dataset.samples[0], dataset.samples[1], task)
    result = replace(result, warnings=warnings + result.warnings, origin=origin, **about)
    return Diagnosis._of(opinions.applied(result))
