"""A checkout's commands. Each imports what it needs when it runs, so light ones start at once."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from depthprobe import params
from depthprobe.cli import lab
from depthprobe.errors import reported
from depthprobe.machine import Machine
from depthprobe.pipeline.privacy import check_private_places
from depthprobe.store import storage
from depthprobe.store.paths import (
    ARTIFACTS,
    FIGURES,
    PAPER,
    PIPELINES,
    RESULTS,
    ROOT_PROFILE,
    Folders,
    pipeline_file,
)

app = typer.Typer(
    help="Reproducible charts of how a language model behaves along its depth.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.add_typer(lab.app)

ProfileName = Annotated[str, Argument(help="quick, known, study, scale or paper.")]
Part = Annotated[
    str | None, Argument(help="Only a family, such as mistral, or a pair, such as smollm2-360m/nq.")
]


@app.command()
def reproduce(
    profile: ProfileName = ROOT_PROFILE,
    family: Part = None,
    pilot: Annotated[
        bool, Option("--pilot", help="Try a few samples outside results/, and estimate the rest.")
    ] = False,
    no_judge: Annotated[
        bool, Option("--no-judge", help="Leave the hosted judge's calls for a later run.")
    ] = False,
) -> None:
    """Run `dvc repro` for a profile, and end by comparing the bytes."""
    from depthprobe.checks import verify
    from depthprobe.checks.reproduce import reproduce
    from depthprobe.pipeline.parts import chosen_jobs, planned_params
    from depthprobe.pipeline.status import half_rewritten

    with _writing() as loaded:
        if pilot:
            from depthprobe.checks.pilot import pilot as run_pilot

            print(
                *run_pilot(planned_params(loaded, profile, family), family, judge=not no_judge),
                sep="\n",
            )
            return
        if left := reproduce(loaded, profile, family, judge=not no_judge):
            print(
                f"{len(left)} stages wait for the judge. Run this again, here, without --no-judge."
            )
            return
    if family and half_rewritten(profile):
        jobs = chosen_jobs(planned_params(loaded, profile, family), family)
        report = verify.verify_records(jobs)
        advice = (
            f"Only the records of {family} were compared. The rest of {profile} is outdated, so "
            f"its tables wait for `depthprobe reproduce {profile}`."
        )
    else:
        report = verify.verify(loaded, reproduced=profile)
        charts, claims = FIGURES / profile, Folders.of(profile).table("claims")
        advice = f"Open {PAPER}. The charts are in {charts}/, and the verdicts in {claims}."
    print("", *report.differences(), report.conclusion(), advice, sep="\n")
    raise typer.Exit(0 if report.passed else 1)


@app.command()
def fetch(
    profile: ProfileName,
    family: Part = None,
) -> None:
    """Download all that a profile needs, and compute nothing."""
    from depthprobe.checks import preflight
    from depthprobe.pipeline.parts import planned_params

    check_private_places(loaded := params.load())
    preflight.fetch(planned_params(loaded, profile, family))
    print("The run now needs no network, but for a hosted judge. Set HF_HUB_OFFLINE=1 for it.")


@app.command()
def doctor() -> None:
    """Say whether this machine gives the committed bytes, and how fast. Exit 0: it does."""
    from depthprobe.checks import doctor, rates
    from depthprobe.checks.processes import isolated

    machine = Machine.from_environment().model_copy(update={"ray": None, "emulation": False})
    machine = isolated(partial(doctor.on_one_device, machine), machine)
    device = machine.device.upper()
    findings = isolated(partial(doctor.examine, machine), machine)
    if failed := [finding for finding in findings if finding.fails]:
        print(*failed, sep="\n")
        print(f"FAILED: on {device}, this machine does not give our bytes.")
        raise typer.Exit(1)
    print(*doctor.what_was_checked(findings), *rates.describe(machine), sep="\n")
    print(f"PASSED: on {device}, this machine gives our bytes on those tiny models.")


@app.command()
def update(
    profile: ProfileName = ROOT_PROFILE,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the stages, and run none.")] = False,
) -> None:
    """After an edit, run the least that makes the profile true again."""
    from depthprobe.pipeline import update

    if dry_run:
        update.update(params.load(), profile, dry_run=True)
    else:
        with _writing() as loaded:
            update.update(loaded, profile)


@app.command()
def recertify(
    profile: ProfileName,
    spot: Annotated[int, Option(min=20, help="Samples to recompute from the models.")] = 20,
) -> None:
    """After a change to code that keeps the values, check that it does, and leave a receipt."""
    from depthprobe.checks import recertify
    from depthprobe.pipeline.plan import FIXTURE_ONLY

    with _writing() as loaded:
        findings = recertify.recertify(loaded, profile, spot)
    refused = [finding for finding in findings if finding.fails]
    passed = len(findings) - len(refused)
    print(*refused, f"Recertified {passed} stages, and refused {len(refused)}.", sep="\n")
    if unchecked := sum(finding.detail == FIXTURE_ONLY for finding in findings):
        print(
            f"For {unchecked} of them the check was on the fixture only. A real layer is refitted "
            "only where its activations are here, as after `dvc pull`."
        )
    if refused:
        print(f"`depthprobe update {profile}` runs those that were refused.")
    raise typer.Exit(1 if refused else 0)


@app.command()
def forget(profile: ProfileName) -> None:
    """Drop a profile's committed results, to run it again pair by pair."""
    from depthprobe.pipeline import update

    with _writing() as loaded:
        update.forget(loaded, profile)
    print(f"Dropped {profile}'s results. Git's history still has them.")


@app.command()
def migrate(profile: ProfileName) -> None:
    """Bring a profile's results from an older format to this one. Loads no model."""
    from depthprobe.pipeline import migrate

    with _writing() as loaded:
        count = migrate.migrate(loaded, profile)
    print(f"Migrated {count} stages. `depthprobe update` makes their tables.")


@app.command()
def figures(
    svg: Annotated[
        Path | None, Option(help="Only write each chart as SVG, in this folder.")
    ] = None,
) -> None:
    """Redraw every figure and the paper from the tables. Loads no model."""
    from depthprobe.pipeline import update

    if svg:
        update.write_svgs(params.load(), svg)
        print(f"Wrote the charts to {svg}/.")
        return
    with _writing():
        update.redraw()


@app.command()
def verify(
    spot: Annotated[int, Option(min=0, help="Recompute this many samples from the models.")] = 0,
    profile: Annotated[str | None, Option(help="Draw those samples from one profile.")] = None,
    seed: Annotated[int, Option(help="Draw other samples.")] = 0,
    allow_outdated: Annotated[
        list[str] | None, Option(help="Report this profile's changed code, and do not fail on it.")
    ] = None,
) -> None:
    """Compare the results with what git holds. Exit 0: the same bytes. Exit 1: differences."""
    from depthprobe.checks import verify

    report = verify.verify(params.load(), spot, profile, seed, allow_outdated or ())
    print(report)
    raise typer.Exit(0 if report.passed else 1)


@app.command()
def accept(
    folder: Annotated[Path, Argument(help="The folder that the container had mounted.")],
) -> None:
    """Bring a container's results into this checkout, ready to commit."""
    from depthprobe.pipeline import accept

    with _writing() as loaded:
        profiles, stale = accept.accept(loaded, folder)
    print(f"Accepted {', '.join(profiles)}. Review with `depthprobe diff HEAD --out build/diff`.")
    for cause, stages in stale.items():
        print(f"Stale in this checkout: {cause} ({stages})")
    raise typer.Exit(1 if stale else 0)


@app.command()
def diff(
    revision: Annotated[str, Argument(help="A git revision, such as main.")],
    out: Annotated[Path, Option(help="The folder for the reports.")] = Path("build/diff"),
    repository_url: Annotated[
        str | None, Option(help="Link report.md's pictures by commit at this GitHub address.")
    ] = None,
) -> None:
    """Report how the figures and numbers differ from a git revision."""
    from depthprobe.checks import diff, diff_report

    found = diff.diff(revision)
    diff_report.write_reports(found, out, repository_url)
    print(f"{diff_report.headline(found)} Open {out / 'report.html'}.")


@contextmanager
def _writing() -> Iterator[params.Params]:
    from depthprobe.pipeline import dvc_files, locks
    from depthprobe.store import baseline

    loaded = params.load()
    check_private_places(loaded)
    with storage.sole_writer(Path("build/lock"), "this folder"):
        baseline.keep_as_received()
        for folder in (ARTIFACTS, RESULTS, FIGURES, PIPELINES, PAPER.parent):
            storage.remove(storage.drafts_in(folder, nested=True))
        locks.restore_any_cut_short()
        for profile in loaded.profiles:
            if pipeline_file(profile).exists():
                dvc_files.keep_current(profile)
        yield loaded


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    with reported():
        app()
