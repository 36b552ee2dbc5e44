"""The controls, the AUCs and the detectors, as points with intervals."""

import textwrap

import pandas as pd

from depthprobe.charts.canvas import Canvas, Source, select, share_x, short
from depthprobe.charts.dots import dodge, draw_points, frame_rows
from depthprobe.charts.layers import dataset_labels
from depthprobe.pathways.controls.catalogue import CONTROLS
from depthprobe.pathways.controls.detectors import DETECTORS, label_of
from depthprobe.pathways.interventions import AUC_CONDITIONS, CONDITIONS
from depthprobe.settings import ChartSettings
from depthprobe.store.storage import Row

WITHIN = {
    "all": "All samples",
    "verdict": "Same probe verdict",
    "verdict_and_confidence": "Same verdict and confidence",
}


def in_panels(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that the controls' chart shows, each with its `panel`."""
    shown = {(each.name, each.charted): each.title for each in CONTROLS}
    titles = [shown.get(key) for key in zip(table["metric"], table["group"], strict=True)]
    return table.assign(panel=pd.Series(titles, table.index, object))[
        table["within"].isin(WITHIN)
    ].dropna(subset="panel")


def draw_controls(source: Source, pairs: list[Row]) -> Canvas:
    caption = (
        "At the best layer, with 95% intervals. Q \u2212 A is Q-Anchored minus A-Anchored. A gap "
        "that closes among samples with the same first verdict says no more than that verdict "
        "does. No point: not run. No interval: a group is too small, or all samples are alike."
    )
    table, panels = in_panels(source.frame("controls")), {}
    for control in CONTROLS:
        if control.title and len(rows := select(table, metric=control.name)):
            is_gap = control.charted == "Q-A"
            title = f"{control.title}\nQ \u2212 A" if is_gap else textwrap.fill(control.title, 22)
            panels[title] = (rows, control.null)
    canvas = _dots(panels, ("within", WITHIN), pairs, caption, source.settings)
    first, *others = (
        panel for title, panel in zip(panels, canvas.panels, strict=True) if "Accuracy" in title
    )
    for panel in others:
        share_x(panel, first)
    return canvas


def draw_detection(source: Source, pairs: list[Row]) -> Canvas:
    caption = (
        "Telling right answers from wrong, with 95% intervals. Trained detectors are cross-fitted "
        "and averaged over seeds. The gain is paired by sample."
    )
    table = source.frame("detection")
    panels = {
        "AUC": (select(table, metric="auc"), 0.5),
        "Gain over the probe": (select(table, metric="gain"), 0),
    }
    measured = dict.fromkeys(table["method"])  # with a lab's own
    ours = [detector.name for detector in DETECTORS if detector.name in measured]
    names = {method: short(label_of(method), 32) for method in [*ours, *measured]}
    return _dots(panels, ("method", names), pairs, caption, source.settings)


def draw_aucs(source: Source, pairs: list[Row]) -> Canvas:
    """A row of panels for each model: each score's AUC, and its loss against the probe's."""
    table, labels = source.frame("controls"), dataset_labels(pairs)
    models = list(dict.fromkeys(pair["model"] for pair in pairs))
    measured = set(table[table["model"].isin(models)]["metric"])
    scores = {"": "The probe", **{k: v for k, v in auc_labels().items() if f"auc_{k}" in measured}}
    caption = (
        "How well right answers are told from wrong, at the best layer, with 95% intervals. The "
        "loss is paired by sample. A retrained probe learnt from that condition's activations. "
        "No point: not run."
    )
    height = 0.7 + len(scores) * max(0.17, 0.065 * len(labels))
    canvas = Canvas.of(
        source.settings, 2 * len(models), caption, panel_height=height, legend_rows=1
    )
    entries = {}
    for at, panel in enumerate(canvas.panels):
        model, is_loss = models[at // 2], at % 2
        metrics = [f"auc_clean_minus_{name}" if is_loss else f"auc_{name}" for name in scores]
        heights = {metric: n for n, metric in enumerate(metrics)} | (
            {} if is_loss else {"probe_auc": 0}
        )
        for number, (dataset, label) in enumerate(labels.items()):
            rows = select(table, model=model, dataset=dataset)
            rows = rows[rows["metric"].isin(heights)]
            places = [heights[metric] + dodge(number, len(labels)) for metric in rows["metric"]]
            entries[label] = draw_points(panel, rows, places, canvas.look(source.series(dataset)))
        frame_rows(panel, len(scores), 0 if is_loss else 0.5)
        panel.set_xlabel("Loss against the probe" if is_loss else "AUC")
        title = "" if at % canvas.columns else short(model)
        panel.set_title(title, loc="left", size="medium", weight="bold")
        if at > 1:
            share_x(panel, canvas.panels[is_loss])
    canvas.panels[0].set_yticks(range(len(scores)), list(scores.values()))
    canvas.legend(entries, min(len(entries), 4))
    return canvas


def auc_labels() -> dict[str, str]:
    scores: dict[str, str] = {}
    for condition, name in sorted(AUC_CONDITIONS.items(), key=lambda own: own[0] != "random"):
        label = name.replace("_", " ").capitalize() + (
            " knockout" if condition in CONDITIONS else ""
        )
        scores |= {name: label, f"{name}_retrained": f"{label}, retrained"}
    return scores | {"answer_text": "The answer's text", "question_text": "The question's text"}


def _dots(
    panels: dict[str, tuple[pd.DataFrame, float]],
    series: tuple[str, dict[str, str]],
    pairs: list[Row],
    caption: str,
    settings: ChartSettings,
) -> Canvas:
    """A row for each pair. Each panel has its rows and its dotted line."""
    column, names = series
    height = 0.6 + len(pairs) * max(0.3, 0.085 * len(names))
    columns = 3 if len(panels) % 3 == 0 else 4
    canvas = Canvas.of(
        settings,
        len(panels),
        caption,
        columns=columns,
        panel_height=height,
        legend_rows=max(len(names) // 3, 1),
    )
    labels, entries = dataset_labels(pairs), {}
    place = {(pair["model"], pair["dataset"]): at for at, pair in enumerate(pairs)}
    for (title, (table, baseline)), panel in zip(panels.items(), canvas.panels, strict=True):
        for number, (key, name) in enumerate(names.items()):
            rows = select(table, **{column: key}).dropna(subset="value")
            keys, shift = (
                zip(rows["model"], rows["dataset"], strict=True),
                dodge(number, len(names)),
            )
            heights = {at: place[pair] + shift for at, pair in enumerate(keys) if pair in place}
            if heights:
                shown = rows.iloc[list(heights)]
                entries[name] = draw_points(
                    panel, shown, list(heights.values()), canvas.look(number)
                )
        frame_rows(panel, len(pairs), baseline)
        panel.set_title(title, size="small" if len(panels) > 2 else "medium")
        panel.tick_params(labelsize="small")
    rows_named = [f"{short(model, 28)}\n{labels[dataset]}" for model, dataset in place]
    canvas.panels[0].set_yticks(range(len(pairs)), rows_named)
    canvas.legend({name: entries[name] for name in names.values() if name in entries}, 3)
    return canvas
