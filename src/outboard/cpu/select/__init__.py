"""Chooses an algorithm and a microkernel for each piece of work, and packs its weights."""
