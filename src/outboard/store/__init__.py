"""Compiled models at rest: the cache, the portable graph, and restoring saved files."""
