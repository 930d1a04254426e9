"""What to do next."""

from annoshift.report.terms import Terms, correction, names, opposed
from annoshift.result import Comparisons, Diagnosis


def next_step(result: Diagnosis, *, confirm: bool = True) -> str:
    """Without `confirm`, only what can be done short of regrading, which may be nothing."""
    terms = Terms(result.harmonised or result)
    action, joint = _action(terms)
    if result.harmonised and terms.result.verdict == "no_shift":
        action = f"pool only after {correction(terms.result)}"
    if not confirm or not joint or terms.result.evidence.paired:
        return action
    return f"{action}{joint} have {terms.a} regrade a sample of {terms.b} (--paired)"


def _action(terms: Terms) -> tuple[str, str]:
    """What to do, and the words that lead on to regrading where that would help."""
    result, paired = terms.result, terms.result.evidence.paired
    if result.annotation.status == "detected":
        exchanged = result.annotation.exchanged
        if opposed(result) or (
            result.annotation.kind == "different" and any(p[::-1] in exchanged for p in exchanged)
        ):
            return "check that both code their labels the same way round", ""
        if result.annotation.kind == "noisier":
            return "have some cases graded twice within each domain, and compare the readings (--paired)", ""
        return f"agree on {_to_agree_on(terms)} before pooling", ". To confirm,"
    if result.verdict == "no_shift":
        return "nothing here speaks against pooling", ""
    if result.verdict == "prevalence":
        return "allow for case mix when you pool", ". To narrow the gap,"
    if paired and result.verdict == "acquisition":
        return "find out why the same cases have other measurements, before you pool the inputs", ""
    if paired:
        return "have both grade more cases", ""
    if result.reason == "few_rows" and terms.kind == "grades":
        return "add cases, or merge grades with --cut", ", or"
    if result.reason in ("few_rows", "too_wide", "shares_unexplained"):
        return "add cases", ", or"
    if result.reason == "weak_model":
        return "add inputs that show severity, or a better model's output (--score)", ", or"
    return "", "to settle it,"


def _to_agree_on(terms: Terms) -> str:
    return {"classes": "what each class means", "continuous": "one scale"}.get(
        terms.kind, "the borderline cases"
    )


def next_step_of_many(result: Comparisons) -> str:
    ones = result.comparisons.values()
    found = [one for one in ones if one.annotation.status == "detected"]
    if len(found) > 1 and result.reference is None:
        return (
            "one odd domain makes the others look odd too, so name a domain that you trust with --reference"
        )
    if found:
        odd = names(Terms(one).b for one in found)
        return f"agree with {odd} on {_to_agree_on(Terms(found[0]))} before pooling"
    if all(one.verdict == "no_shift" for one in ones):
        return "nothing here speaks against pooling"
    if any(one.evidence.paired for one in ones):
        return "have more cases graded by all"
    if all(one.verdict == "no_shift" or one.reason in ("few_rows", "too_wide") for one in ones):
        return "add cases, or merge small domains"
    return "to settle it, have one team regrade a random sample from each domain, and compare with --paired"


def steps(result: Diagnosis) -> list[tuple[str, str]]:
    """What to do next, each with its command if it has one."""
    terms, final = Terms(result), result.harmonised or result
    first = next_step(result, confirm=False)
    found = [(f"{first[0].upper()}{first[1:]}.", "")] if first else []
    if final.evidence.paired or final.verdict == "no_shift":
        return found
    regrade = (
        f"To measure the gap without these assumptions, have the graders of {terms.a} label a random sample "
        f"of the cases of {terms.b}, 100 or more, without seeing the first labels. Save the new labels with "
        "each case's id, and compare:"
    )
    return [*found, (regrade, "annoshift diagnose REGRADED ORIGINAL --label LABEL --id ID --paired")]
