"""Text from a log or a record stays text, wherever it is shown."""

import re

# Controls but for tab and newline, marks that reorder text, and bytes that were not UTF-8.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def for_terminal(text: str) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def code_block(text: str) -> str:
    """Markdown, fenced by more backticks than the text has in a row."""
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    return f"{fence}\n{for_terminal(text)}\n{fence}"
