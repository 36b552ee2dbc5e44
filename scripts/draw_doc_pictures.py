"""Makes the pictures in docs/pictures/. The screenshots need Chromium.

python scripts/draw_doc_pictures.py sample                 # after `make reproduce`
python scripts/draw_doc_pictures.py diff-report PAGE       # the page of docs/walkthroughs.md
python scripts/draw_doc_pictures.py run-report PAGE        # the report.html of a run
"""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

import depthprobe
from depthprobe.charts.canvas import house_style, select, without_small_groups
from depthprobe.pathways.samples import Sample, read_samples
from depthprobe.settings import ChartSettings
from depthprobe.store import layout, storage
from depthprobe.store.paths import Folders, Pair

PICTURES = Path(__file__).parents[1] / "docs" / "pictures"
BLUE, RED, GREY = "#004488", "#BB5566", "#666666"
# Leaves only the table of answers, and opens its first Q-Anchored sample.
OPEN_A_SAMPLE = """<script>
Object.assign(form.elements.group, {value: "Q"});
form.dispatchEvent(new Event("input"));
document.querySelector("#questions td button").click();
const heading = document.getElementById("answers");
while (heading.previousElementSibling) heading.previousElementSibling.remove();
</script>"""


def draw_sample() -> bytes:
    """Draws the Q-Anchored example of `quick`, which is a sample of its first pair."""
    folders, results = Folders.of("quick"), depthprobe.load("quick")
    overview = storage.read_json(folders.overview)
    first, example = overview["pieces"][0], overview["example"]["Q"]
    samples = read_samples(Pair(folders, first["key"], first["dataset"])[layout.SAMPLES])
    [sample] = [each for each in samples if each.id == example["id"]]
    pair = {"model": first["model"], "dataset": first["dataset"]}
    layer = example["layer"]

    figure = Figure((8, 3.7), layout="constrained")
    panels = figure.subplot_mosaic("TT;PD", height_ratios=[1, 3.4])
    draw_tokens(panels["T"], sample)

    panel, own = panels["P"], select(results.probabilities, id=sample.id, **pair)
    panel.plot(own["layer"], own["p_clean"], ".-", color="black", label="Clean text")
    panel.plot(own["layer"], own["p_exact"], ".--", color=GREY, label="Exact knockout")
    panel.axhline(0.5, color="black", linestyle=":", linewidth=0.8)
    arrow = {"arrowstyle": "-|>", "color": BLUE, "linewidth": 2, "shrinkA": 0, "shrinkB": 0}
    panel.annotate("", (layer, example["after"]), (layer, example["before"]), arrowprops=arrow)
    panel.set(title="This sample", xlabel="Layer", ylabel="Probability of “right”", ylim=(0, 1.03))
    panel.legend(loc="upper left")

    panel = panels["D"]
    for group, look in {"Q": {"color": BLUE}, "A": {"color": RED, "linestyle": "--"}}.items():
        curve = select(results.tables["pathways"], group=group, metric="delta_p", **pair)
        curve = without_small_groups(curve, ChartSettings().min_group)
        panel.plot(curve["layer"], curve["value"], marker=".", label=f"{group}-Anchored", **look)
    panel.plot(layer, example["delta_p"], "*", color="black", markersize=11, label="This sample")
    panel.set(title=f"{first['model']}, {first['label']}", xlabel="Layer", ylabel="Mean ΔP")
    panel.set_ylim(bottom=-80)  # this leaves room for the legend
    panel.legend(loc="lower center", ncols=3, columnspacing=1, handletextpad=0.4)

    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=150)
    return file.getvalue()


def draw_tokens(panel: Axes, sample: Sample) -> None:
    """Writes the question and the answer in one line, and marks the hidden and the read words."""
    cuts = [0, *sample.exact_spans, len(sample.question)]
    parts = [sample.question[cuts[at] : cuts[at + 1]].strip() for at in range(len(cuts) - 1)]
    notes = ["hidden" if at % 2 else "" for at in range(len(parts))]
    words = [("Q:", ""), *zip(parts, notes, strict=True), ("A:", "")]
    last = panel.text(0.1, 0.6, "")
    for text, note in [*words, (sample.answer, "the probe reads here")]:
        box = {"facecolor": "#DDDDDD" if note == "hidden" else "#CCDDEE", "edgecolor": "none"}
        look = {"size": 13, "va": "bottom", "bbox": box if note else None}
        last = panel.annotate(text, (1, 0), (9, 0), last, "offset points", **look)
        place = {"ha": "center", "va": "top", "color": GREY}
        panel.annotate(note, (0.5, 0), (0, -7), last, "offset points", **place)
    panel.set_axis_off()


def screenshot(page: Path, script: str, height: int) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        shown, picture = Path(scratch, "page.html"), Path(scratch, "page.png")
        shown.write_text(page.read_text("utf-8").replace("</body>", f"{script}</body>"), "utf-8")
        options = ["--headless", "--no-sandbox", "--disable-background-networking"]
        options += ["--hide-scrollbars", f"--user-data-dir={scratch}", f"--screenshot={picture}"]
        options.append(f"--window-size=1100,{height}")
        subprocess.run(["chromium", *options, shown.as_uri()], check=True, capture_output=True)
        return picture.read_bytes()


def main(name: str, page: str = "") -> None:
    if name == "sample":
        with house_style(ChartSettings()):
            picture = draw_sample()
    elif name == "run-report":
        picture = screenshot(Path(page), OPEN_A_SAMPLE, 800)
    else:
        picture = screenshot(Path(page), "", 1100)
    PICTURES.mkdir(exist_ok=True)
    # A palette makes the file a third of the size.
    Image.open(io.BytesIO(picture)).convert("RGB").quantize().save(PICTURES / f"{name}.png")


if __name__ == "__main__":
    main(*sys.argv[1:])
