"""Paddle's file formats. They all yield one kind of operator graph."""
