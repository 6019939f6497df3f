"""What users see when something is wrong."""


class OutboardError(Exception):
    """Base of every error that a user can cause."""


class ModelFileError(OutboardError):
    """A model's files are missing, damaged or of another kind."""


class UnsupportedError(OutboardError):
    """A valid model uses something that Outboard cannot run."""


class OperandError(OutboardError):
    """An operator's operands or attributes do not fit it."""


class InputError(OutboardError):
    """The arrays or options given to a model do not fit it."""


class OutOfMemoryError(OutboardError):
    """The process may not have the memory that a job needs."""


def out_of_memory(label: str) -> OutOfMemoryError:
    return OutOfMemoryError(
        f"there is not enough memory to read {label}. Free some, or raise the process's limit."
    )


def printable(text: str) -> str:
    """Escape control characters, so that text from a model file cannot drive a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
