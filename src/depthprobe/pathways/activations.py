"""The probed token's activations in every layer, under each condition."""

from collections.abc import Sequence

import numpy as np

from depthprobe.errors import DepthprobeError
from depthprobe.models.engine.tasks import Activations, ActivationsAtPlaces
from depthprobe.models.knockout import Input, Probed
from depthprobe.models.runner import Runner
from depthprobe.pathways.interventions import CONDITIONS, knockouts
from depthprobe.pathways.samples import Sample
from depthprobe.pathways.variants import ActivationSet
from depthprobe.settings import Site
from depthprobe.store.hashing import digest
from depthprobe.store.rounding import CloseCalls, float16, root_mean_square


def compute_sets(
    runner: Runner, samples: Sequence[Sample], sets: dict[str, ActivationSet], calls: CloseCalls
) -> dict[str, np.ndarray]:
    """As `compute`, for sets that differ in site or token alone. Each has a prefix to its names."""
    sites = [each.settings.site for each in sets.values()]
    by_set = [[knockouts(s, each.settings, each.seed) for each in sets.values()] for s in samples]
    alone = [[own[name] for own in sample] for sample in by_set for name in CONDITIONS]
    together = [
        Probed(
            max((given.tokens for given in inputs), key=len),
            inputs[0].knockout,
            tuple(zip(sites, (len(given.tokens) - 1 for given in inputs), strict=True)),
        )
        for inputs in alone
    ]
    results, arrays = runner.collect(ActivationsAtPlaces(), together), {}
    for place, prefix in enumerate(sets):
        stored = [
            # A variant that reads a value past float16 says so. No other should fail for it.
            (_rounded if prefix else to_stored)(values[place], _key(inputs[place], prefix), calls)
            for inputs, values in zip(alone, results, strict=True)
        ]
        for at, name in enumerate(CONDITIONS):
            arrays[prefix + name] = np.stack(stored[at :: len(CONDITIONS)])
    return arrays


def compute(
    runner: Runner,
    inputs: Sequence[dict[str, Input]],
    site: Site,
    calls: CloseCalls | None = None,
    prefix: str = "",
) -> dict[str, np.ndarray]:
    """For each condition, float16 [sample, layer, width]."""
    names, calls = list(inputs[0]), calls or CloseCalls()
    flat = [each[name] for each in inputs for name in names]
    stored = stored_activations(runner, flat, site, calls, prefix)
    return {name: np.stack(stored[at :: len(names)]) for at, name in enumerate(names)}


def stored_activations(
    runner: Runner, inputs: Sequence[Input], site: Site, calls: CloseCalls, prefix: str = ""
) -> list[np.ndarray]:
    """For each input, float16 [layer, width]."""
    results = zip(inputs, runner.collect(Activations(site), inputs), strict=True)
    return [to_stored(values, _key(given, prefix), calls) for given, values in results]


def _key(given: Input, prefix: str) -> str:
    """Names an input's close calls. Those in git are filed under this spelling."""
    knockout = f"Knockout(positions={given.knockout.positions}, form='{given.knockout.form}')"
    return prefix + digest(f"Input(tokens={given.tokens}, knockout={knockout})")


def _rounded(values: np.ndarray, key: str, calls: CloseCalls) -> np.ndarray:
    return calls.round(values, float16, key, root_mean_square(values))


def to_stored(values: np.ndarray, key: str, calls: CloseCalls) -> np.ndarray:
    stored = _rounded(values, key, calls)
    if not np.isfinite(stored).all():
        raise DepthprobeError(
            f"an activation of size {np.abs(values).max():.3g} does not fit float16, in which "
            "activations are stored. Choose another activations.site or activations.token."
        )
    return stored
