"""A chart's bytes do not depend on the last bits of its layout."""

import math
import re

from depthprobe.charts.canvas import Canvas, house_style
from depthprobe.settings import ChartSettings


def drawn(width):
    with house_style(settings := ChartSettings(dpi=50, width=width)):
        canvas = Canvas.of(settings, 12, "A caption.", columns=4, panel_height=1)
        for panel in canvas.panels:
            panel.plot([0, 1], [0, 1])
        return canvas.files(["png", "svg"])


def test_the_last_bit_of_a_panels_corner_leaves_no_trace():
    files = drawn(6.5)
    assert drawn(math.nextafter(6.5, 7)) == files
    defined = re.findall(rb'<clipPath id="(\w+)"', files["svg"])
    assert len(set(defined)) == 12
    assert set(re.findall(rb"url\(#(\w+)\)", files["svg"])) == set(defined)
