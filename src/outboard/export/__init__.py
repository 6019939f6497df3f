"""Writes primitive graphs in other systems' formats."""
