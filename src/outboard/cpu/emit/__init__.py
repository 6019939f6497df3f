"""A small imperative language with explicit vectors. It alone imports TVM, whose traps end here."""
