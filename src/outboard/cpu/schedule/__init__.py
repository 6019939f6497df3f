"""Decides groups, tasks and buffers, as data. Nothing here generates code."""
