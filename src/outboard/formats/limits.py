"""What both readers refuse outright."""

# Real models nest branches and loops three or four deep.
DEEPEST_NESTING = 16
LARGEST_GRAPH_FILE = 1 << 30


class MalformedError(Exception):
    """A graph file breaks its format's rules. The text completes "it is damaged: ..."."""
