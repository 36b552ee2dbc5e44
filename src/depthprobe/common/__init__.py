"""What most packages need: storage, paths, settings, errors, hashing and estimates."""
