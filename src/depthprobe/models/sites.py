"""Where in a layer the activations are read."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from jaxtyping import Float
from torch import Tensor

from depthprobe.models.architectures import Parts
from depthprobe.settings import Site


@contextmanager
def recording(
    model: Any, site: Site, record: Callable[[Float[Tensor, "batch token width"]], None]
) -> Iterator[None]:
    """Gives `record` the site's output each time that a layer is passed."""
    parts = Parts(model)
    with ExitStack() as hooks:
        for block in set(parts.blocks):  # a looped model lists a layer several times
            module = parts.site(block, site)
            hooks.enter_context(module.register_forward_hook(lambda _m, _i, out: record(out)))
        yield
