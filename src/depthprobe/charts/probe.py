"""A run's probes: their calibration, and their transfer from set to set. A panel a model."""

from depthprobe.charts.canvas import BASELINE, Canvas, Source, select, share_x, short
from depthprobe.charts.dots import dodge, draw_points, frame_rows
from depthprobe.charts.layers import dataset_labels
from depthprobe.store.storage import Row


def draw_calibration(source: Source, pairs: list[Row]) -> Canvas:
    table, labels = source.frame("calibration"), dataset_labels(pairs)
    models = list(dict.fromkeys(pair["model"] for pair in pairs))
    caption = (
        "The predicted probability that an answer is right, against the share that are, with 95% "
        "intervals. Each point is a bin of answers, scored by probes that never saw them, at the "
        "model's real accuracy. A calibrated score lies on the dotted line."
    )
    canvas, entries = Canvas.of(source.settings, len(models), caption, legend_rows=1), {}
    for model, panel in zip(models, canvas.panels, strict=True):
        panel.plot([0, 1], [0, 1], **BASELINE)
        for dataset, label in labels.items():
            rows = select(table, model=model, dataset=dataset)
            look = canvas.look(source.series(dataset))
            panel.vlines(rows["predicted"], rows["low"], rows["high"], color=look["color"], lw=0.8)
            [entries[label]] = panel.plot(rows["predicted"], rows["value"], markersize=3.5, **look)
        panel.set(title=short(model), xlabel="P correct", xlim=(-0.02, 1.02), ylim=(-0.03, 1.03))
    for panel in canvas.panels[:: canvas.columns]:
        panel.set_ylabel("Share right")
    canvas.legend(entries, min(len(entries), 4))
    return canvas


def draw_transfer(source: Source, pairs: list[Row]) -> Canvas:
    table, labels = source.frame("transfer"), dataset_labels(pairs)
    models = list(dict.fromkeys(pair["model"] for pair in pairs))
    caption = (
        "The AUC of each set's probe on each set, with 95% intervals. Chance is dotted. On its own "
        "set a probe is cross-fitted. On another it is the stored probe, and samples that share a "
        "question or a subject with its own are left out. No point: too few are left."
    )
    height = 0.75 + len(labels) * max(0.35, 0.11 * len(labels))
    canvas, entries = Canvas.of(source.settings, len(models), caption, panel_height=height), {}
    for model, panel in zip(models, canvas.panels, strict=True):
        for series, (dataset, label) in enumerate(labels.items()):
            rows, shift = select(table, model=model, trained_on=dataset), dodge(series, len(labels))
            heights = [list(labels).index(key) + shift for key in rows["tested_on"]]
            entries[label] = draw_points(panel, rows, heights, canvas.look(source.series(dataset)))
        frame_rows(panel, len(labels), 0.5)
        panel.set(title=short(model), xlabel="AUC")
        if panel is not canvas.panels[0]:
            share_x(panel, canvas.panels[0])
    canvas.panels[0].set_yticks(range(len(labels)), list(labels.values()))
    for panel in canvas.panels[:: canvas.columns]:
        panel.set_ylabel("Tested on")
    canvas.legend(entries, min(len(entries), 4), title="Trained on")
    return canvas
