"""The version by which the paper names this artifact. A test compares it with pyproject.toml."""

VERSION = "0.4.0"
