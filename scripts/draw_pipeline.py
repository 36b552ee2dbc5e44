"""Draws docs/pipeline.svg from the table of stages. Needs Graphviz's `dot`."""

import subprocess

from depthprobe import params
from depthprobe.pipeline.jobs import profile_jobs, shared_jobs
from depthprobe.pipeline.stages import STAGES, Kind
from depthprobe.pipeline.update import feeds

NEEDS = {
    Kind.SOURCE: ("needs a data set", "#EEEEEE"),
    Kind.MODEL: ("needs weights", "#F5D9DE"),
    Kind.FIT: ("needs bulk files", "#F8EBC8"),
    Kind.DERIVED: ("needs only git", "#D3E3F3"),
}


def main() -> None:
    loaded = params.load().of("quick")
    jobs = profile_jobs(loaded) + shared_jobs(loaded)
    edges = {(a.stage.name, b.stage.name) for a in jobs for b in jobs if feeds(a, b)}
    lines = ['digraph { node [shape=box, style="filled,rounded", fontname=Helvetica]; ranksep=0.25']
    for stage in STAGES:
        words, colour = NEEDS[stage.kind]
        label = f'<{stage.name}<br/><font point-size="9">{words}</font>>'
        lines.append(f'{stage.name} [label={label}, fillcolor="{colour}"]')
    lines += [f"{source} -> {target}" for source, target in sorted(edges)]
    graph = "\n".join([*lines, "}"])
    reduced = subprocess.check_output(["tred"], input=graph, text=True)  # drops implied arrows
    subprocess.run(["dot", "-Tsvg", "-odocs/pipeline.svg"], input=reduced, text=True, check=True)


if __name__ == "__main__":
    main()
