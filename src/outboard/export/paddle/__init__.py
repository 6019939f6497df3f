"""Turns primitives back into Paddle's operators."""
