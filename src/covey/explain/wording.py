"""Numbers, shares and column headers as a person would write them."""

import math
import re
from collections import Counter

import numpy as np

LONGEST_LABEL, LONGEST_PART, LONGEST_TITLE = 36, 40, 60
BRACKETS = re.compile(r"\s*(\([^()]*\)|\[[^][]*\])")
DATE = re.compile(r"\s(?:[^\W\d]{2} )?(?:\d\d?[./]\d\d?[./]\d{4}|\d{4}-\d\d-\d\d)\b")
YEAR_OR_DOTS = re.compile(r"\s(?:19|20)\d\d\b|\s\.\.\.")
YEARS = re.compile(r"year|yr|born|birth|built|founded|jahr|année|año", re.IGNORECASE)
PREFIXES = ("num", "nr", "cnt", "amt", "mnt", "is", "has")  # They say what kind of column it is, and no more.
SEPARATOR = re.compile(r" [-\u2013] |: ")
HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z][a-z])(?=[A-Z][a-z]{2})|(?<=[A-Z])(?=[A-Z][a-z]{2})")
YES, NO = ("yes", "y", "true", "1", "ja", "oui", "sí"), ("no", "n", "false", "0", "nein", "non")
GRADES = {
    r"(days|weeks|months|years|hours|minutes) \D+": ("few", "many"),
    r"(\D+ )?(visits|logins|orders|transactions|seats|children)( per \w+)?": ("few", "many"),
    r"(\D+ )?(tenure|duration|length|distance)": ("short", "long"),
}
QUESTION_NUMBER = re.compile(r"^Q?[0-9]+[a-z]?[.):] +(?=\w+ \w)")
SENTENCE = re.compile(r"(?:I|My|We|Our|How|What|Would|Do|The) \w+ ")
LAST_DAY = 2_900_000  # days from 1970 that still have a four-digit year


def quantity(value: float, kind: str = "number", digits: int = 3) -> str:
    """At least `digits` significant digits, and all of the whole part."""
    if not math.isfinite(value):
        return "empty"
    if kind == "date" and abs(value) < LAST_DAY:
        return str(np.datetime64(math.floor(value), "D"))
    if not value or not 1e-4 <= abs(value) < 1e15:
        return f"{value + 0.0:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    text = f"{value:.{decimals}f}" if kind == "year" else f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def style_of(header: str, kind: str, usual: float) -> str:
    """For `quantity`: a column's kind, or "year", which takes no thousands mark."""
    return "year" if kind == "number" and 1500 <= usual <= 2100 and YEARS.search(header) else kind


def grades(label: str, style: str) -> tuple[str, str]:
    """The words for a column's two ends: few days and a short session, but a low income."""
    if style in ("date", "year"):
        return "early", "late"
    if label.startswith('"'):
        return "low on", "high on"
    return next((words for pattern, words in GRADES.items() if re.fullmatch(pattern, label.lower())), ("low", "high"))


def quantities(one: float, other: float, kind: str) -> tuple[str, str]:
    """Two values, with enough digits to tell them apart."""
    for digits in range(3, 16):
        texts = quantity(one, kind, digits), quantity(other, kind, digits)
        if texts[0] != texts[1] or one == other:
            break
    return texts


def percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    return "<1%" if 0 < share <= 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def shortened(text: str, length: int) -> str:
    """On one line, and cut between words where there are any."""
    text = " ".join(text.split())
    if len(text) <= length:
        return text
    start = text[:length].rpartition(" ")[0]
    return (start if 2 * len(start) > length else text[: length - 1]).rstrip(",;:-") + "…"


def joined(items: list[str], conjunction: str) -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def capitalised(text: str) -> str:
    """But "pH" stays as it is."""
    return text if text[1:2].isupper() else text[:1].upper() + text[1:]


def title(header: str, label: str | None = None) -> str:
    """A header as it starts a statement. Given its label, a very long one is that and its unit."""
    if not any(map(str.isalpha, header)):
        return f"column {header}"
    header = " ".join(header.split())
    if label is None or len(header) <= LONGEST_TITLE or label == header:
        return header
    return f"{label} {BRACKETS.findall(header)[-1]}" if re.search(BRACKETS.pattern + "$", header) else label


def short_labels(headers: list[str]) -> list[str]:
    """Distinct labels that read well within a name: ``CASH_ADVANCE`` gives "cash advance"."""
    # Capitals may carry meaning in other languages, and mark an abbreviation unless all headers shout.
    keeps_case = any(letter.isalpha() and not letter.isascii() for letter in BRACKETS.sub("", " ".join(headers)))
    shouting = "".join(headers).isupper()
    marked = _with_topics_marked([header for header in headers if len(header) > LONGEST_LABEL + 12])
    labels = [_label(marked.get(header, header), keeps_case, shouting) for header in headers]
    uses = Counter(label.casefold() for label in labels)
    return [
        label if uses[label.casefold()] == 1 else " ".join(header.split())
        for label, header in zip(labels, headers, strict=True)
    ]


def _with_topics_marked(headers: list[str]) -> dict[str, str]:
    """Survey questions start alike. A dash after the shared words lets them be abridged as a topic."""
    split = sorted((header.split(), header) for header in headers if not SEPARATOR.search(header))
    marked = {}
    for place, (words, header) in enumerate(split):
        others = [other for other, name in split[max(place - 1, 0) : place + 2] if name != header]
        shared = max((n for n in range(3, len(words)) for other in others if words[:n] == other[:n]), default=0)
        if shared:
            marked[header] = " ".join([*words[:shared], "-", *words[shared:]])
    return marked


def _label(header: str, keeps_case: bool, shouting: bool) -> str:
    text = DATE.sub("", BRACKETS.sub("", QUESTION_NUMBER.sub("", header))).strip(" ?:") or header
    if not any(map(str.isalpha, text)):
        return title(header)
    words = (text if " " in text else HUMP.sub(" ", text)).replace("_", " ").split()
    text = (
        " ".join(words[1:] if len(words) > 1 and words[0].lower() in PREFIXES and words[1] != "of" else words)
        or "unnamed"
    )
    if SENTENCE.match(text) and not SEPARATOR.search(text):
        return f'"{shortened(text, LONGEST_LABEL + 12)}"'
    if len(text) > LONGEST_LABEL:
        text = _abridged(text)
    text = SEPARATOR.sub(": ", text)
    if keeps_case:
        return text
    return " ".join(
        word.lower() if _is_plain(word, shouting or (header.isupper() and len(words) > 1)) else word
        for word in text.split()
    )


def _is_plain(word: str, shouting: bool) -> bool:
    return len(word) > 1 and (word.istitle() or (word.isupper() and (shouting or len(word) > 4)))


def _abridged(text: str) -> str:
    """Long headers tend to be a topic, a date and then what sets the column apart from its siblings."""
    text = YEAR_OR_DOTS.sub("", text)
    topic, *parts = SEPARATOR.split(text)
    if len(text) <= LONGEST_LABEL or not parts:
        return shortened(text, LONGEST_LABEL + 12)
    words = re.findall(r"[^\W\d]+", topic) or [topic]
    key, part = max([word for word in words[1:] if word.istitle() and len(word) > 5] or words, key=len), parts[-1]
    key, part = (
        " ".join([key, *(word for word in words if word.isupper() and word != key)]),
        shortened(part, LONGEST_PART),
    )
    return part if key in part else f"{shortened(key, LONGEST_PART)}: {part}"
