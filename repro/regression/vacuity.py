"""Checks that are still in the source, word for word, and yet can no longer fire."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from repro.regression.checks import Located, Sources
from repro.regression.statements import (
    Statement,
    Words,
    closing,
    is_hdl,
    is_name,
    is_verilog,
    statements_of,
)

_LITERAL = re.compile(r"(?i)\d*'s?[bodh]([\da-f_]+)|'?(\d+)|(true|false)")
_FALSE = re.compile(r"(?i)0+|false")
_AND, _OR, _NOT = ("&&", "&", "and"), ("||", "|", "or"), ("!", "~", "not")


def is_assertion(located: Located) -> bool:
    return _asserted(*located) is not None


def with_false_assertions(assertions: Iterable[Located], sources: Sources) -> dict[str, bytes]:
    """Their files, in which each one fires whenever it is enabled. No line moves."""
    spans: defaultdict[str, set[tuple[int, int]]] = defaultdict(set)
    for path, statement in assertions:
        if asserted := _asserted(path, statement):
            spans[path].add(
                (statement.tokens[asserted[0]].start, statement.tokens[asserted[-1]].end)
            )
    files = {path: sources[path] for path in spans}
    for path, data in files.items():
        for start, end in sorted(spans[path], reverse=True):
            false = b"1'b0" if is_verilog(path) else b"false"
            data = data[:start] + false + b"\n" * data.count(b"\n", start, end) + data[end:]
        files[path] = data
    return files


def _asserted(path: str, statement: Statement) -> range | None:
    """The words of what it asserts, less its clock, its reset and what must come first.

    None if it is no assertion, or asserts a constant: then the conditions around it are the check.
    """
    words = tuple(word.lower() for word in statement.words)
    if not is_hdl(path) or not ("assert" in words or words[0] == "property"):
        return None
    if not is_verilog(path):
        start = words.index("assert") + 1
        ends = (at for at, word in enumerate(words) if word in ("report", "severity", ";"))
        span = range(start, next(ends, start))
    elif words[0] == "property":
        body = range(words.index(";") + 1, len(words) - 1) if ";" in words else range(0)
        span = _consequent(words, body[:-1] if words[-2] == ";" else body)
    elif "(" in words[(start := words.index("assert")) :]:
        opening = words.index("(", start)
        span = range(opening + 1, closing(words, opening))
        if words[start + 1] == "property":
            span = _consequent(words, span)
            if _is_named(words[span.start : span.stop]) and span.start == opening + 1:
                return None  # the property's own definition is among the checks
    else:
        return None
    is_constant = all(_LITERAL.fullmatch(words[at]) or words[at] in "()" for at in span)
    return None if is_constant else span


def _consequent(words: Words, span: range) -> range:
    start = at = span.start
    while at < span.stop:
        if words[at] in ("@", "iff") and words[at + 1] == "(":
            start = at = closing(words, at + 1) + 1
        elif arrow := next((n for n in (2, 3) if "".join(words[at : at + n]) in ("|->", "|=>")), 0):
            start = at = at + arrow
        else:
            at = closing(words, at) + 1
    return range(start, span.stop)


def _is_named(words: Words) -> bool:
    return bool(words) and is_name(words[0]) and (len(words) == 1 or words[1] == "(")


def tied_off_by(statement: Statement, path: str, old: bytes, new: bytes) -> str:
    """A name in the check's conditions that the file now sets only to a value that silences it."""
    if not is_hdl(path):
        return ""
    for condition in (statement.condition, *statement.outer):
        for name, value in _silencers(condition):
            if _constant(name, path, new) is value and _constant(name, path, old) is not value:
                return name
    return ""


def _silencers(condition: Words) -> Iterator[tuple[str, bool]]:
    """Each lone operand that settles a condition by itself, with its value when that is quiet."""
    at = 0
    while at < len(condition):
        keyword, at = condition[at].lower(), at + 1
        if keyword not in ("if", "assert") or condition[at:][:1] != ("(",):
            continue
        end = closing(condition, at)
        quiet = keyword == "assert" or condition[end + 1 :][:1] == ("else",)
        settles, mixes = (_OR, _AND) if quiet else (_AND, _OR)
        operands: list[list[str]] = [[]]
        at += 1
        while at < end:
            word, stop = condition[at].lower(), closing(condition, at) + 1
            if word in settles:
                operands.append([])
            else:
                operands[-1] += condition[at:stop]
            at = stop
        if not quiet and any(word in mixes for each in operands for word in each):
            continue
        for *signs, name in filter(None, operands):
            if is_name(name) and all(sign.lower() in _NOT for sign in signs):
                yield name, quiet != (len(signs) % 2 == 1)


def _constant(name: str, path: str, data: bytes) -> bool | None:
    """Its truth, if all that the file assigns to it are literals that agree in that."""
    assignment = re.compile(rf"(?<!\S){re.escape(name)} (?:=|<=|: ?=) (.*?)(?: ?[,;)]|$)")
    texts = (" ".join(each.action) for each in statements_of(path, data))
    literals = [_LITERAL.fullmatch(value) for text in texts for value in assignment.findall(text)]
    truths = {each and not _FALSE.fullmatch(each[each.lastindex or 0]) for each in literals}
    return truths.pop() if len(truths) == 1 else None
