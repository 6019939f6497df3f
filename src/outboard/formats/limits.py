"""What is refused outright. Real models are far below each limit."""

# Real models nest branches and loops three or four deep.
DEEPEST_NESTING = 16
LARGEST_GRAPH_FILE = 256 << 20
LARGEST_ONNX_FILE = 2047 << 20  # It holds the weights too. Protobuf stops at 2 GiB.
MOST_MEMBERS = 100_000
LARGEST_UNPACKED = 8 << 30


def most_unpacked(packed: int) -> int:
    """The bytes that an archive may unpack to. Weights hardly shrink, and graphs are small."""
    return min(LARGEST_UNPACKED, max(256 << 20, 100 * packed))


class MalformedError(Exception):
    """A graph file breaks its format's rules. The text completes "it is damaged: ..."."""
