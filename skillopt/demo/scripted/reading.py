"""The little that a script can understand of a text."""

import re

_WORD = re.compile(r"\w+(?:[-:.]\w+)*")
_COMMON = frozenset(
    re.findall(
        r"\w+",
        "about also and any are but can could does for from has have help how into its like need not out please should "
        "some than that the their them then there these they this use used user uses want was what when where which "
        "who will with would you your",
    )
)


def keywords(text: str) -> dict[str, str]:
    """Each telling word by its stem, in the order of first use."""
    words = [word for word in _WORD.findall(text.casefold()) if len(word) > 2 and word not in _COMMON]
    return {word if is_identifier(word) else word.removesuffix("s")[:5]: word for word in words}


def is_identifier(word: str) -> bool:
    return not word.isalpha()


def quotes(prompt: str) -> list[tuple[str, str]]:
    """The label and text of each quotation in a prompt."""
    return [
        (label, text) for _, label, text in re.findall(r'<(quoted-\w+) what="(.*?)">\n(.*?)\n</\1>', prompt, re.DOTALL)
    ]


def quoted(prompt: str, label: str) -> list[str]:
    return [text for found, text in quotes(prompt) if found.startswith(label)]
