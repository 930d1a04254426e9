"""A paragraph for a paper's methods section: the version, the data, the settings and the result."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from annoshift.core.result import DomainSize, ManyResults, Result
from annoshift.core.settings import OPTIONS
from annoshift.questions.diagnose.prose import many, rereads, subgroups
from annoshift.questions.diagnose.prose.answer import headline, size_of_gap
from annoshift.questions.diagnose.prose.shortage import too_few
from annoshift.questions.diagnose.prose.tables import ranges
from annoshift.questions.diagnose.prose.terms import Terms, comparisons, correction
from annoshift.report import repeat
from annoshift.report.terms import called, joined, lowered
from annoshift.util.version import VERSION
from annoshift.util.words import count, listing

_LONGEST_SETTINGS = 1000
_LONGEST_NAME = 200
_MOST_GAPS = 10
_SUMMARISED = (
    "No rows were shared: each site sent counts, and means with added noise, under a linear model that the "
    "reference had fitted. The estimates allow for that noise."
)
_SAID_OTHERWISE = ("label", "label_b", "positive", "cut", "cut_b", "reference", "seed", "cache", "reread")


def methods(result: Result) -> str:
    return _paragraph(Terms(result), _data(Terms(result)), _of_two(result), result.settings)


def methods_of_many(result: ManyResults) -> str:
    each = list(comparisons(result).values())
    terms = Terms(next((one for one in each if one.bounds), each[0]))
    return _paragraph(terms, _data_of_many(result, each), _of_many(result, each), result.settings)


def _paragraph(terms: Terms, data: str, found: list[str], settings: Mapping[str, Any]) -> str:
    sentences = [
        f"Labels were compared with annoshift {VERSION}, which builds on Ianatchkova (TU Delft, 2026).",
        data,
        repeat.label_note(settings),
        f"The label was analysed as {_scale(terms)}.",
        _estimate(terms, settings),
        _SUMMARISED * terms.result.summarised,
        "Every estimate was weighted, with linearised standard errors." * ("weights" in settings),
        *found,
        "" if terms.result.summarised and not settings.keys() - {"rules"} else _settings(settings),
    ]
    return joined(*sentences)


def _size(side: DomainSize) -> str:
    independent = f", in {side.groups:,} independent groups" * (side.groups < side.rows)
    return count(side.rows, "case") + independent


def _data(terms: Terms) -> str:
    result = terms.result
    a, b = _in_full(result.a), _in_full(result.b)
    if result.evidence.paired:
        return f"{b} and {a}, the reference, labelled the same {_size(result.a)}."
    return f"{b} ({_size(result.b)}) was set against {a}, the reference ({_size(result.a)})."


def _in_full(side: DomainSize) -> str:
    return called(side.name, _LONGEST_NAME)


def _data_of_many(result: ManyResults, each: list[Result]) -> str:
    least, most = min(one.b.rows for one in each), max(one.b.rows for one in each)
    sizes = f"{least:,} to " * (least < most) + count(most, "case")
    against = (
        "the others pooled"
        if result.reference is None
        else f"{_in_full(each[0].a)}, the reference ({_size(each[0].a)})"
    )
    return f"Each of {len(each)} domains ({sizes} each) was set against {against}."


def _scale(terms: Terms) -> str:
    scale = terms.scale
    if scale.yes_no or not scale.discrete:
        return scale.kind
    return f"{len(scale.levels)} {'ordered grades' if scale.ordered else 'unordered classes'}"


def _estimate(terms: Terms, settings: Mapping[str, Any]) -> str:
    evidence = terms.result.evidence
    gap = "The labelling gap, a domain's labels minus those that the reference would give to the same cases,"
    if evidence.paired:
        return f"{gap} was measured directly, as the mean difference within cases."
    if evidence.gap is None:
        return f"{gap} could not be estimated from a model."
    supplied = "score" in settings or evidence.inputs is None
    source = "that was supplied" if supplied else "that was predicted from the inputs by cross-validation"
    return (
        f"{gap} was estimated by calibrating, on the reference's labels, a severity score {source}. This "
        "estimate allows for sampling error, for case mix, and for unrecorded differences about as large as "
        "the recorded ones, so it suggests a gap and does not measure one."
    )


def _of_two(result: Result) -> list[str]:
    final, said = Terms(result.final), []
    if result.reread:
        read = result.reread
        controls = f", mixed with {count(read.controls, 'control case')} of {final.a}" * bool(read.controls)
        said.append(f"{count(read.cases, 'case')} of {final.b} were re-read blind{controls}.")
        if result.measured:
            how = "" if read.vouched else ", by chained equating,"
            said.append(
                f"The gap given here was measured from those re-reads{how} and not by the model. Its error "
                f"rate was spent over {count(read.looks, 'look')}, after Lan and DeMets."
            )
    said += [_tolerance(final), f"The result was {lowered(headline(Terms(result)))}"]
    if result.harmonised:
        said.append(f"After {correction(result.harmonised, 8)}, it was {lowered(headline(final))}")
    said.append(too_few(final) if result.reason == "few_rows" else "")
    return [
        *said,
        size_of_gap(final),
        subgroups.within(result),
        rereads.of_reread(result),
        rereads.of_standard(result),
    ]


def _tolerance(terms: Terms) -> str:
    if (tolerance := terms.result.tolerance) is None:
        return ""
    return f"Gaps of up to {terms.amount(tolerance, signed=False)} {terms.unit} were taken not to matter."


def _of_many(result: ManyResults, each: list[Result]) -> list[str]:
    status = many.by_status(result)
    first = Terms(each[0])
    gaps = [
        f"{terms.ends(*terms.result.bounds)} for {terms.b}"
        + f" (in {terms.measure})" * (not terms.scale.ordered)
        for terms in map(Terms, many.ranked(result))
        if terms.result.bounds
    ]
    measure = f" in {first.measure}" * first.scale.ordered
    corrected, reread = [one for one in each if one.harmonised], [one for one in each if one.reread]
    return [
        f"The ranges are {ranges(each)}, widened by Bonferroni's correction.",
        "They also allow for the scatter among the domains." * bool(result.scatter and result.scatter.sd),
        f"The inputs of {many.called_all(corrected)} were corrected first." * bool(corrected),
        f"Cases of {many.called_all(reread)} were re-read." * bool(reread),
        f"A difference in grading was shown for {len(status['detected'])} of the {len(each)}, one that "
        f"matters was ruled out for {len(status['not_detected'])}, and {len(status['undecided'])} stayed "
        "undecided.",
        f"The gap{measure}, in {first.unit}, was {listing(gaps, _MOST_GAPS, quoted=False)}." * bool(gaps),
    ]


def _settings(settings: Mapping[str, Any]) -> str:
    """Those that bear on the analysis. How the files were read is in the command that repeats the run."""
    if not settings:
        return ""
    chosen = {
        name: value
        for name, value in settings.items()
        if name not in _SAID_OTHERWISE and (name == "missing" or OPTIONS[name].section != "files")
    }
    seed, flags = f"The random seed was {settings.get('seed', 0)}", repeat.flags(chosen)
    if len(flags) > _LONGEST_SETTINGS:
        return f"{seed}, and the JSON result lists the other settings."
    return f"{seed}, and other settings were the defaults" + f", except {flags}" * bool(flags) + "."
