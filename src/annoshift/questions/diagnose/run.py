"""The function that most users call."""

from dataclasses import replace
from typing import Any

from annoshift.core.domain import Dataset
from annoshift.core.result import FindingResults, ManyResults, Origin, Result
from annoshift.core.settings import Settings
from annoshift.engine.fitter import Task
from annoshift.inputs.load import load
from annoshift.inputs.text.embedding import Embeddings
from annoshift.questions.diagnose.findings import check_findings, each_finding
from annoshift.questions.diagnose.many import compare_many
from annoshift.questions.diagnose.results import Comparisons, Diagnosis, Findings
from annoshift.questions.diagnose.second_opinions import SecondOpinions
from annoshift.questions.diagnose.subgroups import compare_with_subgroups
from annoshift.questions.keywords import check_tolerance, keywords_of
from annoshift.questions.outlines import asks_for_outlines
from annoshift.read.images.cache import kept_for_a_run
from annoshift.read.sources import open_domains
from annoshift.util.errors import InputError
from annoshift.util.words import quote


# `Any` stands for `Outlines`, so that typed callers who never ask for outlines needn't rule those out.
@keywords_of(Settings)
def diagnose(a: Any, b: Any = None, **keywords: Any) -> Diagnosis | Comparisons | Findings | Any:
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
    Diagnosis, Comparisons, Findings or Outlines
        The second for more than two domains: each against `reference`, or else against the rest. The third
        with `findings`, and the last with `masks` or `boxes`.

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
    if asks_for_outlines(Origin(a, b, settings, many=False).items, settings):
        from annoshift.questions.outlines.run import compare_domains

        return compare_domains(a, b, settings)
    if settings.findings:
        return Findings._of(_of_findings(a, b, settings))
    result = _of_one_label(a, b, load(a, b, settings), settings)
    return Comparisons._of(result) if isinstance(result, ManyResults) else Diagnosis._of(result)


def _of_one_label(
    a: Any, b: Any, dataset: Dataset, settings: Settings, matches: dict[Any, Any] | None = None
) -> Result | ManyResults:
    check_tolerance(dataset.scale, settings)
    origin = Origin(a, b, settings, many=len(dataset.samples) > 2)
    opinions, task = (
        SecondOpinions.read(origin, dataset),
        replace(Task.of(dataset, settings), matches=matches),
    )
    warnings = (*dataset.warnings, *opinions.notes)
    about: dict[str, Any] = {"settings": settings.recorded, "guesses": dataset.guesses}
    if origin.many:
        many = compare_many(dataset, task)
        each = {name: opinions.applied(replace(one, origin=origin)) for name, one in many.comparisons.items()}
        return replace(many, comparisons=each, warnings=warnings + many.warnings, **about)
    result = compare_with_subgroups(dataset.samples[0], dataset.samples[1], task)
    return opinions.applied(replace(result, warnings=warnings + result.warnings, origin=origin, **about))


def _of_findings(a: Any, b: Any, settings: Settings) -> FindingResults:
    """The findings share the opened files, the embeddings, and the estimate of how the scanners differ."""
    check_findings(settings)
    each: dict[str, Any] = {}
    opened, texts, matches = open_domains(a, b, settings), Embeddings(), dict[Any, Any]()
    with kept_for_a_run():  # so that images are embedded once
        for name, own in each_finding(opened.sources, settings).items():
            settings.progress(f"Comparing {quote(name)}")
            try:
                each[name] = _of_one_label(a, b, load(opened, None, own, texts), own, matches)
            except InputError as error:
                raise InputError(f"For the finding {quote(name)}: {error}") from None
    first, *others = each.values()
    warnings = tuple(text for text in first.warnings if all(text in one.warnings for one in others))
    guesses = tuple(dict.fromkeys(guess for one in each.values() for guess in one.guesses))
    each = {
        name: replace(one, warnings=tuple(text for text in one.warnings if text not in warnings))
        for name, one in each.items()
    }
    return FindingResults(each, warnings, settings.recorded, guesses)
