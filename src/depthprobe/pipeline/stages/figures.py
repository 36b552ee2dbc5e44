"""The stages after the tables: each profile's charts, the published charts, and the paper."""

from pathlib import Path

from depthprobe.machine import Machine
from depthprobe.pipeline.stages.base import Stage
from depthprobe.settings import ChartSettings
from depthprobe.store import layout, paths, storage
from depthprobe.store.charts import write_charts
from depthprobe.store.paths import Checkout, File, Folders, WholeProfile


class Figures(Stage[WholeProfile]):
    """Draws every chart that a profile's tables allow."""

    kind = "figures"
    key = WholeProfile
    writes_to_git = (layout.PROFILE_FIGURES,)

    charts: ChartSettings

    @classmethod
    def dependencies(cls) -> tuple[File, ...]:
        """Each chart declares what it reads."""
        from depthprobe.charts.figures import files_read

        return files_read()

    def run(self, profile: WholeProfile, machine: Machine) -> None:
        from depthprobe.charts.figures import draw_profile

        drawn = draw_profile(profile.folders.results, self.charts, ["png"])
        write_charts(profile[layout.PROFILE_FIGURES], drawn)


class PublishedFigures(Stage[Checkout]):
    """Draws our nearest run over the readings of each published chart."""

    kind = "published_figures"
    key = Checkout
    # `deps` cannot list each profile's tables, so this depends on the folder of their digests.
    reads = (layout.ALL_TABLE_DIGESTS, layout.PUBLISHED_READINGS)
    writes_to_git = (layout.PUBLISHED_CHARTS,)

    profiles: list[str]
    charts: ChartSettings

    def inputs(self, key: Checkout) -> list[Path]:
        return [*super().inputs(key), *_tables_of(self.profiles, key.folders.checkout)]

    def run(self, checkout: Checkout, machine: Machine) -> None:
        from depthprobe.charts.figures import draw_beside_published

        root = checkout.folders.checkout
        drawn = draw_beside_published(root, with_tables(self.profiles, root), self.charts, ["png"])
        write_charts(checkout[layout.PUBLISHED_CHARTS], drawn)


class Paper(Stage[Checkout]):
    """Typesets the paper. It shows nothing of `quick`, so it never needs a model."""

    kind = "paper"
    key = Checkout
    reads = (layout.LONG_TABLE_DIGESTS, layout.PAPER_SOURCE, layout.PUBLISHED_READINGS)
    writes_to_git = (layout.PAPER_PDF,)

    styles: dict[str, ChartSettings]  # of each profile that it shows
    charts: ChartSettings

    def inputs(self, key: Checkout) -> list[Path]:
        return [*super().inputs(key), *_tables_of(list(self.styles), key.folders.checkout)]

    def run(self, checkout: Checkout, machine: Machine) -> None:
        from depthprobe.charts.figures import draw_svgs
        from depthprobe.reports.paper import typeset

        root = checkout.folders.checkout
        styles = {name: self.styles[name] for name in with_tables(list(self.styles), root)}
        pdf = typeset(root, draw_svgs(root, styles, self.charts))
        storage.write_bytes(checkout[layout.PAPER_PDF], pdf)


def with_tables(profiles: list[str], root: Path = Path()) -> list[str]:
    return [name for name in profiles if Folders.of(name, root).overview.exists()]


def _tables_of(profiles: list[str], root: Path) -> list[Path]:
    """These are the files whose digests `tables` writes."""
    files = [*map(paths.table, layout.TABLES), paths.OVERVIEW, paths.FINDINGS]
    folders = [Folders.of(name, root) for name in with_tables(profiles, root)]
    return [file.path(own) for own in folders for file in files]
