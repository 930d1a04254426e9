from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex

from annoshift.report.figures.style import BLUE, ORANGE
from annoshift.study.signature import signature_figure
from annoshift.study.stages.synthetic import _diagnosed
from annoshift.synthetic import REFERENCE, THESIS_SCENARIOS, draw


def diagnosed(name, rows=2000):
    """As the synthetic stage does, which starts afresh without a column that a correction drops."""
    rng = np.random.default_rng(5)
    a, b = draw(REFERENCE, rows, rng), draw(THESIS_SCENARIOS[name], rows, rng)
    return _diagnosed(a, b, seed=0)


@pytest.fixture(scope="module")
def results():
    return {name: diagnosed(name) for name in ("annotation", "leak", "relevant_offset")}


def row(figure, name):
    """The texts level with a row's name, from left to right."""
    texts = sorted(figure.axes[0].texts, key=lambda text: text.get_position())
    words = [" ".join(text.get_text().replace("−", "-").split()) for text in texts]
    y = texts[words.index(name)].get_position()[1]
    return [said for said, text in zip(words, texts, strict=True) if abs(text.get_position()[1] - y) < 0.1]


@pytest.mark.parametrize("measure", ["accuracy", "auroc"])
def test_each_number_stands_in_its_column(results, measure):
    result = results["annotation"]
    evidence, transfer = result.evidence, result.evidence.transfer
    ways = (transfer.a_to_a, transfer.a_to_b, transfer.b_to_b, transfer.b_to_a)
    expected = [evidence.inputs.accuracy, evidence.labels.mean_a, evidence.labels.mean_b]
    expected += [getattr(way, name) for name in (measure, "net_direction") for way in ways]
    _, *numbers, reverses, gap, verdict = row(
        signature_figure(results, title="", measure=measure), "Annotation"
    )
    np.testing.assert_allclose(np.array(numbers, float), [value.value for value in expected], atol=0.00501)
    assert gap == f"{result.annotation.low:+.2f} to {result.annotation.high:+.2f}"
    assert (reverses, verdict) == ("yes", "Annotation")


def test_before_and_after_harmonisation(results):
    figure = signature_figure(results, title="")
    before, after = row(figure, "Leak"), row(figure, "harmonised: without nuisance")
    assert float(before[1]) > 0.6 > 0.53 > float(after[1])
    assert (before[-1], after[-1]) == ("Recoverable acquisition", "No shift")
    assert row(figure, "Relevant offset")[-2:] == ["not identifiable", "Nonrecoverable acquisition"]


def test_shading_follows_the_changes(results):
    figure = signature_figure({"annotation": results["annotation"]}, title="", measure="accuracy")
    colours = [to_hex(box.get_facecolor()) for box in figure.axes[0].patches]
    assert colours == [BLUE, ORANGE, ORANGE, ORANGE, BLUE]  # B's positives, two accuracies, two directions


def test_no_text_overlaps_or_leaves_the_page(results):
    awkward = {"$5 or $_ a case, and a name that goes on for far too long": diagnosed("no_shift", rows=25)}
    figure = signature_figure(results | awkward, title="Costs in $_$")
    renderer = FigureCanvasAgg(figure).get_renderer()
    boxes = {text: text.get_window_extent(renderer) for text in figure.axes[0].texts}
    assert [(one, other) for one, other in combinations(boxes, 2) if boxes[one].overlaps(boxes[other])] == []
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes.values())
