"""The base of typed reports."""

from typing import Any


class Report(dict[str, Any]):
    """For dataclasses whose fields are also items, so that they can be indexed and written as JSON."""

    def __post_init__(self) -> None:
        self.update(vars(self))
