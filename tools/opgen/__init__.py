"""Turns the operator definitions into typed Python and docs/operators.md."""
