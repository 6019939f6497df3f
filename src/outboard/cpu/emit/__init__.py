"""A small imperative language over TVM's tensor IR, with explicit vectors."""
