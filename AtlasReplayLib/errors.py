"""The errors that users are shown."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Option:
    """A setting that a remedy names. Each interface has its own word for it."""

    name: str
    value: str | bool | None = None

    def __str__(self) -> str:
        return f"{self.name}={'' if self.value is None else repr(self.value)}"


class AtlasReplayError(Exception):
    """A refusal or failure, whose message names the cause and the remedy. It is made of text, options and errors."""

    def worded(self, spell: Callable[[Option], str]) -> str:
        """Return the message, with each option as `spell` names it."""
        parts = (part.worded(spell) if isinstance(part, AtlasReplayError) else part for part in self.args)
        return "".join(spell(part) if isinstance(part, Option) else str(part) for part in parts)

    def __str__(self) -> str:
        return self.worded(str)


class ChoiceError(AtlasReplayError):
    """The input holds several things, and `option` must say which. `choices` maps its values to descriptions."""

    def __init__(self, problem: str, option: str, choices: Iterable[tuple[str | int, str]]) -> None:
        self.problem, self.option, self.choices = problem, option, dict(choices)
        super().__init__(problem, option, list(self.choices.items()))

    def worded(self, spell: Callable[[Option], str]) -> str:
        listed = [f"{value} ({about})" if about else str(value) for value, about in self.choices.items()]
        shown = "; ".join(listed[:30]) + (f"; and {len(listed) - 30} more" if len(listed) > 30 else "")
        return f"{self.problem} Choose with {spell(Option(self.option))} from {shown}."


def in_words(option: Option) -> str:
    """Name an option in text that outlives its interface, such as a batch's table."""
    return f"the {option.name} option"


def cause_of(error: OSError) -> str:
    """Return the system's reason in the same words everywhere. Windows has its own, in the user's language."""
    return os.strerror(error.errno) if error.errno else str(error)
