"""The one error that users are shown."""

import os


class AtlasReplayError(Exception):
    """A refusal or failure. Its message is one line that names the cause and the remedy."""


def cause_of(error: OSError) -> str:
    """Return the system's reason in the same words everywhere. Windows has its own, in the user's language."""
    return os.strerror(error.errno) if error.errno else str(error)
