"""The study's figures: the thesis's Figures 4 and 7 (signatures), and 5 and 6 (sweeps)."""

from annoshift.study.figures_signature import signature_figure
from annoshift.study.figures_sweeps import combined_sweep_figure, sweep_figure

__all__ = ["combined_sweep_figure", "signature_figure", "sweep_figure"]
