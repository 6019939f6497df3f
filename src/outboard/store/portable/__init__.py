"""The portable form of a program, which every later release must read: docs/saved-format.md."""
