"""The scores of several trackers on several movies, as a table and plots."""

from collections import defaultdict
from pathlib import Path

import pandas as pd

from cytoloop.evaluation.field import score_field
from cytoloop.evaluation.following import Following, score_following
from cytoloop.evaluation.plots import plot_fields, plot_following
from cytoloop.formats.atomic import replacing
from cytoloop_client.table import guard

FIELD = "field"
_TITLES = {
    "ope": "One pass from the first box",
    "tre": "Starts on later frames",
    "sre": "Starts from shifted and scaled boxes",
    FIELD: "Every cell",
}


class Scorecard:
    """Each entry has a tracker's name, a movie's, and a protocol: ope, tre, sre or field."""

    def __init__(self) -> None:
        self._rows: list[dict[str, str | float]] = []
        self._curves: dict[str, dict[str, list[Following]]] = defaultdict(lambda: defaultdict(list))

    def add_following(self, tracker: str, movie: str, protocol: str, result: Following) -> None:
        self._curves[protocol][tracker].append(result)
        self._add(tracker, movie, protocol, result.summary())

    def add_field(self, tracker: str, movie: str, scores: dict[str, float]) -> None:
        self._add(tracker, movie, FIELD, scores)

    def add_table(
        self,
        tracker: str,
        movie: str,
        truth: pd.DataFrame,
        rows: pd.DataFrame,
        diameter: float | None,
        either_daughter: bool,
    ) -> None:
        """Score finished tracks: the labelled cells, and the field if other cells were sought."""
        if rows.label.isna().all() and rows.cell.nunique() == truth.cell.nunique() == 1:
            rows = rows.assign(label="target")
        labelled = rows.label.notna()
        if labelled.any():
            self.add_following(tracker, movie, "ope", score_following(truth, rows, either_daughter))
        unmarked = ~rows.cell.isin(rows.cell[labelled]) & (rows.parent == 0)
        if unmarked.any() or rows.empty:
            self.add_field(tracker, movie, score_field(truth, rows, diameter))

    def text(self) -> str:
        """A table for each protocol, with a column for each movie and tracker."""
        tables = (
            f"{_TITLES[protocol]} ({protocol})\n"
            + scores.drop(columns="protocol")
            .set_index(["movie", "tracker"])
            .dropna(axis=1, how="all")
            .T.to_string(float_format="{:.3f}".format, na_rep="-")
            for protocol, scores in pd.DataFrame(self._rows).groupby("protocol", sort=False)
        )
        return "\n\n".join(tables)

    def write(self, folder: Path) -> list[Path]:
        """Write `scores.csv`, and a plot for each protocol over all the movies."""
        table = pd.DataFrame(self._rows)
        paths = [folder / "scores.csv"]
        with replacing(paths[0]) as draft:
            names = {name: table[name].map(guard) for name in ("movie", "tracker")}
            table.assign(**names).to_csv(draft, index=False, float_format="%.4f")
        for protocol, scores in table.groupby("protocol", sort=False):
            paths.append(folder / f"{protocol}.png")
            if protocol == FIELD:
                means = scores.groupby("tracker", sort=False).mean(numeric_only=True)
                plot_fields(means.to_dict("index"), paths[-1], _TITLES[protocol])
            else:
                pooled = {
                    name: Following.pool(each) for name, each in self._curves[protocol].items()
                }
                plot_following(pooled, paths[-1], _TITLES[protocol])
        return paths

    def _add(self, tracker: str, movie: str, protocol: str, scores: dict[str, float]) -> None:
        self._rows.append({"movie": movie, "tracker": tracker, "protocol": protocol, **scores})
