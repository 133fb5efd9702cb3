"""Figures that compare trackers. The suffix of a path chooses PNG, SVG or PDF."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from cytoloop.evaluation.following import PRECISE, Following
from cytoloop.formats.atomic import replacing

_FIELD_MEASURES = ["DET", "LNK", "TRA", "detection_f1", "link_f1", "division_f1"]


def plot_following(results: Mapping[str, Following], path: Path, title: str = "") -> None:
    """Draw each tracker's precision and success plots."""
    with _figure(path, title, panels=2) as (precision, success):
        for name, following in results.items():
            figures = following.summary()
            precision.plot(following.precision_curve(), label=f"{name}  {figures['precision']:.3f}")
            success.plot(following.success_curve(), label=f"{name}  {figures['auc']:.3f}")
        precision.set(title="Precision", xlabel="Centre error at most (px)", xlim=(0, 50))
        precision.set(ylabel="Share of frames")
        precision.legend(title=f"At {PRECISE} px", loc="best", frameon=False, alignment="left")
        success.set(title="Success", xlabel="Overlap above", xlim=(0, 1))
        success.legend(title="Area under the curve", loc="best", frameon=False, alignment="left")


def plot_fields(results: Mapping[str, Mapping[str, float]], path: Path, title: str = "") -> None:
    """Draw the main whole-field measures as a group of bars each."""
    scores = pd.DataFrame(results).loc[_FIELD_MEASURES].dropna(how="all")
    with _figure(path, title, panels=1) as (axes,):
        scores.rename(lambda name: name.replace("_f1", " F1")).plot.bar(ax=axes, rot=0, width=0.8)
        for bars in axes.containers:
            axes.bar_label(bars, fmt="%.2f", fontsize=8, padding=2)
        axes.grid(axis="x", visible=False)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


@contextmanager
def _figure(path: Path, title: str, panels: int) -> Iterator[Any]:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    style: Any = {
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "grid.color": "#e6e6e6",
        "text.parse_math": False,  # a name may hold a $
    }
    with rc_context(style), replacing(Path(path)) as draft:
        figure = Figure((10, 4.2), layout="constrained")
        figure.suptitle(title)
        row = figure.subplots(1, panels, sharey=True, squeeze=False)[0]
        row[0].set_ylim(0, 1.05)
        yield row
        figure.savefig(draft, dpi=130)
