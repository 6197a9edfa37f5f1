"""What a mask's labels mean. Public sets number the zones both ways, so numbers alone are never guessed at."""

import re
import unicodedata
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
LESION_WORDS = r"lesions?|tumou?rs?|cancer|pca|gtv[a-z]?|dil"
# The first match counts. A lesion may lie in either zone or outside the gland, so its name settles nothing.
_WORDS = (
    (None, rf"{LESION_WORDS}|normal|roi|urethra|non|not"),
    (Part.OUTSIDE, r"background|bladder|rectum|seminal|vesicles?|sem|ves|svs?|nvb|neurovascular"),
    # What radiotherapy draws around the gland or derives from it, often under its name, as in PTV_Prostate.
    (Part.OUTSIDE, r"[cip]tv[a-z]?|prv|margin|exp|expanded|expansion|ring|opti?|boost|c?gy|bed|fossa|nodes?|lns?"),
    (Part.OUTSIDE, r"body|external|skin|couch|femur|femoral|bowel|sigmoid|penile|markers?|fiducials?|seeds?|spacer"),
    (Part.PERIPHERAL, r"peri(ph|f)er[a-z]*|pz"),
    (Part.TRANSITION, r"transi[tcz]ion[a-z]*|[cz]entrale?|tz|cz|cg|fibromuscular|afm?s"),
    (Part.GLAND, r"prostat[ae]?|prostaat|gland|wg|foreground"),
)
_MARGIN = re.compile(r"\+ ?\d|\d ?[cm]m$")


def part_named(name: str) -> Part | None:
    words = _words_of(name)
    part = next((part for part, pattern in _WORDS if any(re.fullmatch(pattern, word) for word in words)), None)
    return Part.OUTSIDE if part and _MARGIN.search(name) else part


def _words_of(name: str) -> list[str]:
    unaccented = "".join(each for each in unicodedata.normalize("NFD", name) if not unicodedata.combining(each))
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unaccented).lower())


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
    """Read dataset.json's labels. The Decathlon maps numbers to names, and nnU-Net names to a number or a list.

    A number in several lists means the smallest of them whose name is understood.

    >>> described_meanings({"prostate": [1, 2], "PZ": [1]})
    {'1': 'PZ', '2': 'prostate'}
    """
    regions = [
        (str(value), [key]) if key.isdigit() else (key, re.findall(r"\d+", re.sub(r"\.0\b", "", str(value))))
        for key, value in labels.items()
    ]
    regions.sort(key=lambda each: (part_named(each[0]) is None, len(each[1]), part_named(each[0]) is Part.GLAND))
    meanings: dict[str, str] = {}
    for name, numbers in regions:
        for number in numbers:
            meanings.setdefault(number, name)
    lesions = [number for name, numbers in regions if re.search(LESION_WORDS, name.lower()) for number in numbers]
    if any(part_named(meanings[number]) is Part.GLAND for number in lesions):
        # The zone that such a lesion was cut from is not known, so only the whole gland is.
        zones = (Part.PERIPHERAL, Part.TRANSITION)
        return {number: Part.GLAND.value if part_named(name) in zones else name for number, name in meanings.items()}
    return meanings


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
    is_chosen = [part_named(meanings.get(name.casefold(), "")) is Part.GLAND for _, name in labels]
    if any(is_chosen):
        parts = [
            Part.OUTSIDE if part is Part.GLAND and not chosen else part
            for part, chosen in zip(parts, is_chosen, strict=True)
        ]
    # Named segments may overlap, so a lesion beside a whole gland takes nothing away from it.
    has_whole_gland = Part.GLAND in parts and all(name for _, name in labels)
    unknown = [name or number for (number, _), name, part in zip(labels, names, parts, strict=True) if part is None]
    if unknown and not has_whole_gland:
        example = Option("labels", f"{unknown[0]}=gland") if all(name for _, name in labels) else _EXAMPLE
        raise AtlasReplayError(
            f"The meaning of the mask's labels {', '.join(unknown[:6])} is not known. State it, as in ", example, "."
        )
    return [part or Part.OUTSIDE for part in parts]
