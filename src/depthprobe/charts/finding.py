"""The main finding in one chart: one mechanism predicts the curves, and that test can fail."""

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from depthprobe.charts.canvas import Canvas, Source, short
from depthprobe.charts.layers import dataset_labels, frame_layers
from depthprobe.charts.one_mechanism import curve_of, plot_curve
from depthprobe.one_mechanism.planted import RECORDS, WORLDS
from depthprobe.store.storage import Row

_PREDICTED, _EXCESS = "#BBBBBB", "#444444"
_CAPTION = (
    "In the chart of ΔP, points are observed, and lines are predicted by a model with one "
    "mechanism. The lower curves are Q-Anchored, and the dashed ones A-Anchored. The bars are the "
    "gap in accuracy between those groups, pooled over {models}. Below our records are planted "
    "worlds, in which the knockout's effect is simulated. In “80/20”, 80% of right answers and 20% "
    "of wrong ones need the question."
)


def draw_finding(source: Source, pairs: list[Row]) -> Canvas:
    models = list(dict.fromkeys(pair["model"] for pair in pairs))
    caption = _CAPTION.format(models=" and ".join(short(model, 28) for model in models))
    canvas = Canvas.of(source.settings, 2, caption, panel_height=2.3, share_y=False)
    curves, gaps = canvas.panels
    table, labels = source.frame("one_mechanism"), dataset_labels(pairs)
    entries: dict[str, Artist] = {}
    for pair in (pair for pair in pairs if pair["model"] == models[0]):
        look = canvas.look(source.series(pair["dataset"]))
        entries[labels[pair["dataset"]]] = Line2D([], [], markersize=3, **look)
        for group in "QA":
            curve = curve_of(table, pair, group, "delta_p", source.settings.min_group)
            plot_curve(curves, curve, group, look, look["color"])
    frame_layers(curves, 0, curve["layer"].max())
    curves.set_ylabel("ΔP")
    title = f"ΔP of {short(models[0], 28)}:\nobserved points, predicted lines"
    curves.set_title(title, size="medium", weight="bold")
    entries |= _draw_gaps(gaps, source.findings["one_mechanism"]["planted_worlds"])
    canvas.legend(entries, 4 if "Negative excess" in entries else 3)
    return canvas


def _draw_gaps(panel: Axes, worlds: Row) -> dict[str, Artist]:
    """Each bar is an observed gap, split into what is predicted and the excess."""
    labels = {RECORDS: "Our records"} | {world.name: world.label for world in WORLDS}
    names = [name for name in labels if worlds.get(name, {}).get("excess_gap") is not None]
    entries: dict[str, Artist] = {}
    for row, name in enumerate(names):
        gap, excess = worlds[name]["accuracy_gap"], worlds[name]["excess_gap"]
        [entries["Predicted by one mechanism"]] = panel.barh(row, gap - excess, color=_PREDICTED)
        [bar] = panel.barh(row, excess, left=gap - excess, color=_EXCESS)
        if excess >= 0:
            entries["Excess gap"] = bar
        else:  # it lies within the prediction, where a solid bar would look positive
            bar.set(fill=False, edgecolor=_EXCESS, linewidth=0.6)
            entries["Negative excess"] = bar
        panel.annotate(
            f"{excess:+z.0f}".replace("-", "\u2212"),
            (max(gap, gap - excess), row),
            xytext=(3, 0),
            textcoords="offset points",
            va="center",
            weight="bold" if name == RECORDS else "normal",
        )
    panel.set_yticks(range(len(names)), [labels[name] for name in names])
    for label in panel.get_yticklabels()[:1]:
        label.set_fontweight("bold")
    panel.axhline(0.5, color="black", linewidth=0.6)
    panel.invert_yaxis()
    panel.margins(x=0.16, y=0.03)
    panel.grid(axis="y", visible=False)
    panel.tick_params(axis="y", length=0)
    panel.set_xlabel("Accuracy of Q minus A, in points")
    panel.set_title("Accuracy gap:\nreal and planted", size="medium", weight="bold")
    return entries
