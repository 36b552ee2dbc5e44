"""The densities of the two saliency flows: a row of panels for each model."""

import numpy as np
from matplotlib.artist import Artist
from scipy.stats import gaussian_kde

from depthprobe.charts.canvas import Canvas, Source, short
from depthprobe.charts.layers import dataset_labels
from depthprobe.pathways.flows import values_of
from depthprobe.store import layout
from depthprobe.store.storage import Row

_POINTS = 200
_TITLES = {"to_answer": "To the exact answer tokens", "to_later": "To every later position"}


def draw_saliency(source: Source, pairs: list[Row]) -> Canvas:
    rows, settings = source.rows("saliency", layout.SALIENCY.columns), source.settings
    models, labels = list(dict.fromkeys(p["model"] for p in pairs)), dataset_labels(pairs)
    own = {
        (p["model"], p["dataset"]): [
            r for r in rows if (r["model"], r["dataset"]) == (p["model"], p["dataset"])
        ]
        for p in pairs
    }
    sizes = " to ".join(map(str, sorted({f(map(len, own.values())) for f in (min, max)})))
    caption = (
        "Saliency of the attention to the exact question tokens: the mean of |A · ∂L/∂A|, where L "
        f"is the loss of a sample's own probe. Kernel densities of {sizes} samples for each model "
        "and set, reflected at zero. Each tick is a sample. A smoothed tail can show bumps by "
        "chance, so the claim of two peaks has its own test."
    )
    canvas = Canvas.of(
        settings, 2 * len(models), caption, panel_height=2.0, legend_rows=1, share_y=False
    )
    entries: dict[str, Artist] = {}
    panels = iter(canvas.panels)
    for model in models:
        for flow, title in _TITLES.items():
            panel = next(panels)
            found = {key: values_of(own.get((model, key), []), flow) for key in labels}
            top = max(values.max(initial=0) for values in found.values())
            for series, (key, values) in enumerate(found.items()):
                if values.any():
                    look = canvas.look(source.series(key))
                    grid = np.linspace(0, 1.05 * top, _POINTS)
                    [entries[labels[key]]] = panel.plot(
                        grid, _density(values, grid), markevery=(7 * series, 25), ms=3, **look
                    )
                    rug = np.full(len(values), 0.02 + 0.035 * series)
                    style = {"color": look["color"], "transform": panel.get_xaxis_transform()}
                    panel.plot(values, rug, "|", ms=4, mew=0.5, **style)
            panel.set_title(f"{short(model)}\n{title}", size="medium")
            panel.set(xlabel="Saliency", ylabel="Density", xlim=(0, 1.05 * top or 1))
            panel.set_ylim(-0.04 * (1 + len(labels)) * panel.get_ylim()[1], None)
            panel.locator_params(nbins=5)
    canvas.legend(entries, 4)
    return canvas


def _density(values: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Silverman's bandwidth, and four digits, since exp's last bits depend on the processor."""
    mirrored = np.concatenate([values, -values])
    quartiles = np.subtract(*np.percentile(values, [75, 25])) / 1.34
    spread = min(values.std(), quartiles) or values.std() or values.mean()
    kernel = gaussian_kde(mirrored, 0.9 * spread * len(values) ** -0.2 / mirrored.std(ddof=1))
    return np.array([float(f"{2 * height:.4g}") for height in kernel(grid)])
