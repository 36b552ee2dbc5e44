"""What is stored, and where: formats, paths, digests and rounding."""
