"""For the processes that are the library's own: the command line and Slicer's worker."""

import gc


def collect_rarely() -> None:
    """torch's import makes only lasting objects, and searching them for garbage takes a tenth of a whole command."""
    gc.set_threshold(200_000)
