"""A row for each looped model: its prompts' principal components by step, and their separation."""

from matplotlib.artist import Artist

from depthprobe.charts.canvas import BASELINE, Canvas, Source, select, short
from depthprobe.safety import separation
from depthprobe.store.storage import Row

_SHOWN = 4  # the first step counts, as in the published figure


def draw_representations(source: Source, models: list[Row]) -> Canvas:
    prompts = source.rows("representations", separation.COLUMNS)
    table, sweep, settings = source.frame("safety"), source.overview["sweep"], source.settings
    columns = min(_SHOWN, *(len(model["steps"]) for model in models)) + 1
    caption = (
        f"The last prompt token's final state ({short(sweep['pairs'], 80)}), with one PCA a panel, "
        "in units of the states' spread. Last: the log-loss of a probe on prompts that it never "
        "saw, with 95% intervals. Lower is better separated, and chance is dotted."
    )
    is_real = all(model["is_ouro"] for model in models)
    caption += "" if is_real else " This is a stand-in, and says nothing about Ouro."
    canvas = Canvas.of(
        settings, len(models) * columns, caption, columns=columns, panel_height=1.6, share_y=False
    )
    entries: dict[str, Artist] = {}
    for row, model in enumerate(models):
        *scatters, line = canvas.panels[row * columns : (row + 1) * columns]
        shown = model["steps"][: len(scatters)]
        of_model = [each for each in prompts if each["model"] == model["model"]]
        points = [separation.columns([p for p in of_model if p["steps"] == str(n)]) for n in shown]
        reach = 1.1 * max(1, *(abs(each[c]).max() for each in points for c in ("first", "second")))
        for panel, steps, found in zip(scatters, shown, points, strict=True):
            for series, name in enumerate(("Harmful", "Benign")):
                own = found["harmful"] == (name == "Harmful")
                places = (found["first"][own], found["second"][own])
                [entries[name]] = panel.plot(
                    *places, linestyle="none", markersize=2.4, **canvas.look(series)
                )
            panel.set(xlabel=f"PC 1, step {steps}")
            panel.set(xlim=(-reach, reach), ylim=(-reach, reach))
            panel.set(xticks=[-1, 0, 1], yticks=[-1, 0, 1])
            is_first = canvas.panels.index(panel) % canvas.columns == 0
            panel.tick_params(labelleft=is_first)
            panel.set_ylabel("PC 2" if is_first else "")
        # Centred over the row. The layout leaves a centred title's width aside.
        has_own_row, own_panels = canvas.columns == columns, [*scatters, line]
        for panel in [own_panels[columns // 2]] if has_own_row else own_panels:
            panel.set_title(short(model["model"], 60))
        rows = select(table, model=model["model"], metric="separation_log_loss")
        canvas.line(line, "steps", rows, markersize=3, **canvas.look(3))
        line.axhline(0.693, **BASELINE)
        line.set(xlabel="Steps", ylabel="Log-loss", xticks=model["steps"], ylim=(0, None))
    canvas.legend(entries, 2, title=None if is_real else "Demonstration")
    return canvas
