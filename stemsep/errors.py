"""The failures that a user can act on."""

from threading import Event


class StemsepError(Exception):
    """An expected failure. Its text is one sentence that names the path and the cause."""


class UsageError(StemsepError, ValueError):
    """An option has a value that cannot work, whatever the input."""


class BadInput(StemsepError):
    """One file or array cannot be used: it is missing, damaged, too long, or not audio."""


class WouldReplace(StemsepError):
    """Finished files are in the way, and the job asked to keep them."""


class BackendUnavailable(StemsepError):
    """No back end is left to run the network, so later tracks would fail too."""


class ModelUnavailable(StemsepError):
    """The model cannot be found, downloaded or read, so later tracks would fail too."""


class DiskError(StemsepError):
    """A disk is gone, full or unusable, so later tracks would fail too."""


class NoSpace(DiskError):
    """The disk of the outputs or of the cache is full."""


# What every later track would meet too, so that a whole run stops.
STOPPING = (BackendUnavailable, DiskError, ModelUnavailable)


class Cancelled(Exception):
    """The caller's `cancel` event was set. Nothing partial is left behind."""


def raise_if_cancelled(cancel: Event | None) -> None:
    if cancel is not None and cancel.is_set():
        raise Cancelled
