"""What a model's machine code and its caller agree on. `export/c/library.c` follows it too.

Records are arrays of 64-bit words, and these are their indices. See docs/saved-format.md.
"""

# Raise it with any change to this file.
VERSION = 1
# Raise REVISION when the compiler stops making wrong code, and OLDEST_REVISION to retire that code.
REVISION = OLDEST_REVISION = 1

ALIGNMENT = 64
MOST_THREADS = 256
ENTRY_POINTS = ("run", "shrink", "close", "assist", "serve")
# An import is called through this many bytes, which the loader puts after the code.
STUB_BYTES = 16
# The numbers of paddle::DataType.
DTYPES = {
    "bool": 1,
    "uint8": 2,
    "int8": 3,
    "uint16": 4,
    "int16": 5,
    "uint32": 6,
    "int32": 7,
    "uint64": 8,
    "int64": 9,
    "float32": 10,
    "float64": 11,
    "float16": 15,
}


class Model:
    """The caller fills it in, and `close` frees what runs have added."""

    # CONSTANTS and LIBRARIES point to tables of addresses. ASSIST is this model's entry point, and
    # SERVE that of any model whose code is never unloaded.
    THREADS, DESCRIPTION, CONSTANTS, LIBRARIES, POOL, SERVE, ASSIST = range(7)
    # These start as zero. RELEASED counts the bytes that have gone back to the system.
    WORKSPACES, RELEASED, WORDS = range(7, 10)


class Call:
    """The argument of `run`."""

    # PROFILE is zero, or points to totals for each step. POLL is zero, or a function that loops
    # call now and then. They end once it returns other than zero.
    MODEL, INPUTS, OUTPUTS, ERROR, ERROR_SIZE, ENTROPY, PROFILE, POLL, STATUS, WORDS = range(10)


class Tensor:
    """The caller gives an output room for its shape, and must `free` its data."""

    # TYPE has the dtype in its lower half, and the rank in its upper.
    TYPE, SHAPE, DATA, WORDS = range(4)


class Totals:
    NANOSECONDS, MULTIPLY_ADDS, LAUNCHES, WORDS = range(4)


class Status:
    DONE, BAD_INPUT, FAILED, STOPPED = range(4)


class Inbox:
    """A pool has one for each thread, and starts as zeros. Models of any release can share it."""

    # OWNER is the process that the worker runs in. JOB is a frame whose first word is `assist`.
    OWNER, JOB, CURRENT, IS_ASLEEP, INDEX = range(5)
    MUTEX, CONDITION, WORDS = 8, 16, 32
