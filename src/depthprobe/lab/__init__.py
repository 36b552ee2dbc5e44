"""A lab's own use, with no checkout: `run`'s folder, its probe, new answers, and exports."""
