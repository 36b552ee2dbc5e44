"""Tables in, figures out. Nothing here imports torch."""

import contextlib
import os

# We draw with no backend. Matplotlib fails to import if MPLBACKEND names one that is not installed,
# as it does for any command that a notebook starts in another environment.
if _backend := os.environ.pop("MPLBACKEND", None):
    import matplotlib

    os.environ["MPLBACKEND"] = _backend
    with contextlib.suppress(ValueError):
        matplotlib.rcParams["backend"] = _backend
