import numpy as np
import pytest
from matplotlib.legend import Legend
from support import ROOT

from depthprobe.charts.canvas import Source
from depthprobe.charts.figures import charts_of
from depthprobe.charts.finding import draw_finding
from depthprobe.settings import ChartSettings
from depthprobe.store.paths import Folders


@pytest.mark.parametrize("profile", ["known", "quick", "study"])
def test_a_shared_axis_hides_no_estimate(profile):
    charts = charts_of(Source(Folders.of(profile, ROOT), ChartSettings()))
    panels = [
        panel
        for name, canvas in charts
        if "controls" in name or "auc_by_condition" in name
        for panel in canvas.panels
        if panel.has_data()
    ]
    assert panels
    for panel in panels:
        left, right = panel.get_xlim()
        assert left <= panel.dataLim.xmin
        assert panel.dataLim.xmax <= right


@pytest.mark.parametrize("profile", ["known", "quick", "study"])
def test_no_chart_squeezes_its_curves_into_a_tenth_of_the_axis(profile):
    checked = set()
    for name, canvas in charts_of(Source(Folders.of(profile, ROOT), ChartSettings())):
        for panel in canvas.panels:
            curves = [line.get_ydata() for line in panel.lines if line.get_marker() != "None"]
            if curves and panel.get_xlabel() in ("Layer", "Recurrent Steps"):
                values = np.concatenate(curves).astype(float)
                spread = np.nanmax(values) - np.nanmin(values)
                bottom, top = panel.get_ylim()
                assert bottom <= np.nanmin(values) <= np.nanmax(values) <= top, name
                assert spread == 0 or spread > (top - bottom) / 10, name
                checked.add(name)
    assert len(checked) >= 5


def test_a_set_has_one_colour_in_every_chart():
    """The saliency chart has only the second and the fourth set."""
    source = Source(Folders.of("study", ROOT), ChartSettings())
    colours = {pair["label"]: {} for pair in source.overview["pieces"]}
    for name, canvas in charts_of(source):
        for legend in canvas.figures[0].findobj(Legend):
            for text, handle in zip(legend.texts, legend.legend_handles, strict=True):
                if (label := text.get_text().strip()) in colours:
                    colours[label][name] = handle.get_color()
    assert {"smollm2_saliency", "smollm2_probe_auc", "finding"} <= set(colours["NQ"])
    assert [len(set(own.values())) for own in colours.values()] == [1, 1, 1, 1]


def test_a_negative_excess_is_drawn_as_an_outline():
    source = Source(Folders.of("scale", ROOT), ChartSettings())
    _, gaps = draw_finding(source, source.overview["pieces"]).panels
    excesses = gaps.patches[1::2]
    assert {(bar.get_width() > 0, bar.get_fill()) for bar in excesses} == {
        (True, True),
        (False, False),
    }
