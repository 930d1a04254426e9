"""What every correction is judged by."""

from annoshift.core.evidence import Evidence


def worse_transfer(evidence: Evidence) -> float:
    """The worse of the two cross-domain AUROCs: the task signal that a correction must keep."""
    away = (evidence.transfer.a_to_b, evidence.transfer.b_to_a) if evidence.transfer else ()
    return min((way.auroc.value for way in away if way and way.auroc), default=0.5)
