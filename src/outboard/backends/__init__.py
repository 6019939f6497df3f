"""Turns primitive graphs into something that runs elsewhere."""
