"""The main finding in one chart: the accuracy gap, and the probe's AUC in each condition."""

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from depthprobe.charts.canvas import BASELINE, Canvas, Source, select, short
from depthprobe.charts.layers import dataset_labels
from depthprobe.store.storage import Row

# Each tick has a metric of controls.csv. A gap also has the claim that pools it.
_GAPS = {
    "As published": ("answer_accuracy", "q_more_accurate"),
    "Re-centred": ("answer_accuracy_recentred", "q_more_accurate_recentred"),
}
_AUCS = {
    "Clean": "probe_auc",
    "Random\nknockout": "auc_random",
    "Exact\nknockout": "auc_exact",
    "No\nquestion": "auc_no_question",
}
_THIN: Row = {"linewidth": 0.8, "markersize": 3, "alpha": 0.6}
_CAPTION = (
    "A thin line is one model on one data set, and the bars are the pooled 95% intervals. "
    "Re-centred: the groups are formed after the knockout's mean shift is taken from the "
    "probe's logits."
)


def draw_finding(source: Source, pairs: list[Row], found: Row) -> Canvas:
    """`found` is the profile's findings.json."""
    canvas = Canvas.of(source.settings, 2, _CAPTION, panel_height=2.2, share_y=False)
    gaps, aucs = canvas.panels
    table, entries = select(source.frame("controls"), within="all"), dict[str, Artist]()
    for dataset, label in dataset_labels(pairs).items():
        look = canvas.look(source.series(dataset)) | _THIN
        for _, rows in select(table, dataset=dataset).groupby("model", sort=False):
            metrics = [metric for metric, _ in _GAPS.values()]
            gaps.plot(_values(select(rows, group="Q-A"), metrics), **look)
            own = _values(select(rows, group="all"), list(_AUCS.values()))
            [entries[label]] = aucs.plot(own, **look)

    claims, measures = found["claims"], found["measures"]
    _draw_pooled(gaps, [claims.get(name, {}).get("pooled", {}) for _, name in _GAPS.values()], 0)
    pooled = [measures.get(metric, {}) for metric in _AUCS.values()]
    entries["Pooled"] = _draw_pooled(aucs, pooled, 2)

    _frame(gaps, list(_GAPS), 0, "Accuracy gap, Q-Anchored minus A-Anchored", "Points")
    _frame(aucs, list(_AUCS), 0.5, "How well the probe tells right from wrong", "AUC")
    models = ", ".join(dict.fromkeys(short(pair["model"], 28) for pair in pairs))
    canvas.legend(entries, min(len(entries), 5), title=models)
    return canvas


def _values(rows: pd.DataFrame, metrics: list[str]) -> list[float]:
    return list(rows.set_index("metric")["value"].reindex(metrics))


def _draw_pooled(panel: Axes, estimates: list[Row], digits: int) -> Artist:
    rows = pd.DataFrame(estimates, columns=["value", "low", "high"], dtype=float)
    panel.vlines(rows.index, rows["low"], rows["high"], color="black", linewidth=1.5, zorder=3)
    for at, value in rows["value"].dropna().items():
        panel.annotate(
            f"{value:.{digits}f}".replace("-", "\u2212"),
            (at, value),
            xytext=(7, 4),
            textcoords="offset points",
            size="large",
            weight="bold",
            bbox={"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0.5},
        )
    return panel.plot(rows["value"], color="black", linewidth=2, marker="o", markersize=6)[0]


def _frame(panel: Axes, ticks: list[str], baseline: float, title: str, unit: str) -> None:
    panel.axhline(baseline, **BASELINE)
    panel.set_xticks(range(len(ticks)), ticks)
    panel.set(xlim=(-0.4, len(ticks) - 0.4), ylabel=unit)
    panel.set_title(title, size="medium", weight="bold")
    panel.grid(axis="x", visible=False)
