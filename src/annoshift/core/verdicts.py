"""The words that a verdict is made of. They are also values in the JSON."""

from typing import Literal

Verdict = Literal[
    "no_shift",
    "annotation",
    "prevalence",
    "prevalence_and_annotation",
    "recoverable_acquisition",
    "nonrecoverable_acquisition",
    "acquisition",
    "inconclusive",
]
Status = Literal["detected", "not_detected", "not_identifiable"]
Kind = Literal["higher", "lower", "noisier", "different"]
Search = Literal["found", "none", "not_tried"]  # how the search for a correction ended
Question = Literal[
    "enough",  # enough cases, and a score that ranks them? yes, no
    "unexplained",  # do the inputs differ beyond severity? yes, no, unchecked, patients (as the user vouches)
    "correction",  # is there a valid correction? found, none, not_tried
    "agreement",  # do one domain's labels follow the score less well, or other classes? yes, no
    "alike",  # is the score distributed alike in both? yes, no
    "severity",  # did the case mix move? no, mean, spread
    "gap",  # is there a labelling gap? yes, no
    "shares",  # the label shares: agree, same, other
    "precise",  # is the evidence tight enough to say "no shift"? yes, no
]
Reason = Literal[
    "few_rows",  # too few cases in a class
    "weak_model",  # the score can't rank A's labels
    "inputs_differ",  # beyond what severity explains
    "score_offset",  # severity seems to have moved, yet the label shares haven't
    "labels_or_inputs_noisier",
    "too_wide",  # no gap found, but a sizeable one isn't ruled out
    "shares_unexplained",  # the shares differ, and neither grading nor case mix is shown to be why
    "gap_without_shares",  # severity moved, and the label shares don't bear the gap out: it may be an offset
    "gap_with_spread",  # a gap, but severity's spread moved, or its mean very far, so it can't be trusted
]
Path = tuple[tuple[Question, str], ...]
Outcome = Literal["confirmed", "overturned", "resolved", "open"]  # what re-reads did to the verdict
