"""The innermost loop of a product: a table of records, and the code that one becomes."""
