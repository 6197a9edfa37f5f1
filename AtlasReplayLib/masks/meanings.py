"""What a mask's labels mean. Public sets number the zones both ways, so numbers alone are never guessed at."""

import re
from collections.abc import Mapping
from enum import Enum

from AtlasReplayLib.errors import AtlasReplayError, Option
from AtlasReplayLib.masks.terminology import GLAND, PERIPHERAL, TRANSITION

_EXAMPLE = Option("labels", "1=peripheral,2=transition")


class Part(Enum):
    GLAND = "gland"
    PERIPHERAL = "peripheral"
    TRANSITION = "transition"
    """With the central zone and the fibromuscular stroma: all of the gland that is not peripheral."""
    OUTSIDE = "background"


_OUR_PARTS = {GLAND.name: Part.GLAND, PERIPHERAL.name: Part.PERIPHERAL, TRANSITION.name: Part.TRANSITION}
# The first match counts. A lesion may lie in either zone or outside the gland, so its name settles nothing.
_WORDS = (
    (None, r"lesions?|tumou?r|cancer|normal|roi|urethra|non|not"),
    (Part.OUTSIDE, r"background|bladder|rectum|seminal|vesicles?|sv|nvb|neurovascular"),
    (Part.PERIPHERAL, r"peripheral|pz"),
    (Part.TRANSITION, r"transition(al)?|central|tz|cz|cg|fibromuscular|afm?s"),
    (Part.GLAND, r"prostate|gland|wg|foreground"),
)


def part_named(name: str) -> Part | None:
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return next((part for part, pattern in _WORDS if any(re.fullmatch(pattern, word) for word in words)), None)


def typed_meanings(text: str) -> dict[str, str]:
    """Read the labels option, in which a label is a number or a segment's name."""
    meanings = {}
    for item in filter(str.strip, re.split(r"[,;]", text)):
        label, meaning = (*(side.strip() for side in re.split(r"[=:]", item, maxsplit=1)), "")[:2]
        if part_named(label) and meaning.isdigit():
            label, meaning = meaning, label
        if part_named(meaning) is None:
            choices = ", ".join(part.value for part in Part)
            raise AtlasReplayError(f"Cannot read the label {item.strip()!r}. Use {choices}, as in ", _EXAMPLE, ".")
        meanings[label.casefold()] = meaning
    return meanings


def described_meanings(labels: Mapping[str, object]) -> dict[str, str]:
    """Read dataset.json's labels: nnU-Net maps names to numbers, and the Decathlon numbers to names."""
    pairs = [(key, str(value)) for key, value in labels.items() if not isinstance(value, list)]
    return {key if key.isdigit() else value: value if key.isdigit() else key for key, value in pairs}


def parts_of(labels: list[tuple[str, str]], meanings: Mapping[str, str], is_ours: bool = False) -> list[Part]:
    """Return the part for each (number, name) of one mask. A label map's labels have no names."""
    if is_ours and not meanings:
        return [_OUR_PARTS.get(name, Part.OUTSIDE) for _, name in labels]
    names = [meanings.get(name.casefold()) or name or meanings.get(number, "") for number, name in labels]
    names = [
        meanings.get(number, name) if part_named(name) is None else name
        for (number, _), name in zip(labels, names, strict=True)
    ]
    parts = [part_named(name) for name in names]
    if len(labels) == 1 and re.fullmatch(r"(segment[_ ]?\d*)?", names[0], re.IGNORECASE):
        return [Part.GLAND]
    # Named segments may overlap, so a lesion beside a whole gland takes nothing away from it.
    has_whole_gland = Part.GLAND in parts and all(name for _, name in labels)
    unknown = [name or number for (number, _), name, part in zip(labels, names, parts, strict=True) if part is None]
    if unknown and not has_whole_gland:
        raise AtlasReplayError(
            f"The meaning of the mask's labels {', '.join(unknown[:6])} is not known. State it, as in ", _EXAMPLE, "."
        )
    return [part or Part.OUTSIDE for part in parts]
