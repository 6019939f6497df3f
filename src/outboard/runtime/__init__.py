"""Runs compiled models. Nothing here needs the compiler."""
