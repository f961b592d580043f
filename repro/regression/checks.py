"""The checks that gave a failure's message, and whether a later tree still has them.

A run on the recorded design shows that the bench's checks still work. It cannot show that of a
check in the design, such as an assertion, since it brings the old one back.
"""

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from repro import wording
from repro.judge.places import PLACE
from repro.model import Verdict
from repro.records.kept import Check
from repro.regression.roles import is_named_like_a_bench
from repro.regression.statements import (
    Statement,
    is_hdl,
    is_name,
    is_string,
    statements_of,
    words_of,
)

Sources = Mapping[str, bytes]
Located = tuple[str, Statement]

_PLACE = re.compile(PLACE)
_REPORTS = re.compile(r"(?i:assert|assume|report)|\$(?:error|fatal|stop|finish)|`\w+")
_KEYWORD = re.compile(r"(?i)assert|assume|report|error|failure|and|or|not|true|false")
_WORD = re.compile(r'"(?:\\.|[^"\\])*"|`(?:ifn?def|elsif) \w+|\S+')
_COLOUR = re.compile(r"\\(?:0?33|x1[bB]|e)\[[\d;]*m")
_NUMBER_FIELD = re.compile(r"(?:%[-\d.]*l*[bdhoxt]\s*)+", re.IGNORECASE)
_PRINTED_NUMBER = r"[-\da-fA-FxXzZ.\s]*(?:[fpnum]?s\s*)?"
_FIELD = re.compile(r"%[-\d.]*l*\w|\$?\{[^}]*\}|\$\([^)]*\)|\$\w+|\\.")
_LITERAL = re.compile(rb""""((?:\\.|[^"\\\n])*)"|'([^'\n]*)'""")
_MACRO_WITH_A_STRING = re.compile(rb'`define(?:\\\r?\n|[^\n"])*+"')
_FEWEST_LETTERS = 3
_NEVER = re.compile(
    r"(?i)if (?:.* (?:&&|and) |\( )?(?:(?:\d*'[bdh])?0+|false) (?:\)|&&|and|then|:)"
)


def fired(sources: Sources, signature: str) -> list[Located]:
    """The statements that the signature points at or quotes, their callers and their macros."""
    placed = list(_at_places(sources, signature))
    scored = [
        (score, path, statement)
        for path, data in sources.items()
        if _MACRO_WITH_A_STRING.search(data)
        or any(_letters_in(signature, each) for each in _literals_of(data))
        for statement in statements_of(path, data)
        if (score := _score(statement, signature))
    ]
    best = max((score for score, _, _ in scored), default=0)
    # Other checks with the same message did not fire. A few letters in common may be chance.
    known = {word for _, statement in placed for word in statement.words if is_string(word)}
    quoted = [
        (path, statement)
        for score, path, statement in scored
        if 3 * score >= best and known.isdisjoint(statement.words)
    ]
    found = list(dict.fromkeys([*placed, *quoted]))
    found += _callers(sources, found)
    return list(dict.fromkeys([*found, *_definitions(sources, found)]))


def checks_behind(sources: Sources, verdict: Verdict, signature: str) -> tuple[Check, ...]:
    """What a kept test stores of them. What an error quotes is the fault, and not a check."""
    found = fired(sources, signature) if verdict.failed and verdict is not Verdict.ERROR else []
    used = {unit for unit in {each.unit for _, each in found} if _is_instantiated(sources, unit)}
    return tuple(
        Check(
            path=wording.as_text(path),
            line=statement.lines[0],
            code=_code(statement),
            unit=statement.unit,
            depth=len(statement.outer),
            copies=len(list(_copies(sources, _code(statement)))),
            instantiated=statement.unit in used,
        )
        for path, statement in found
    )


def what_became_of(check: Check, path: str, sources: Sources, may_differ: bool = False) -> str:
    """Empty if the sources still have the check, whose file is now `path`. Else, what happened.

    With `may_differ`, its condition may be another, as long as it can come true.
    """
    found = [statement for _, statement in found_again(check, path, sources)]
    own, messages = _in_its_unit(check, path, sources), set(filter(is_string, _words(check.code)))
    changed = [each for each in own if messages and messages <= set(_words(_code(each)))]
    live = [each for each in found or (changed if may_differ else []) if not _never_runs(each)]
    if not live:
        return "was changed" if changed else "is gone"
    if check.instantiated and not any(_is_instantiated(sources, each.unit) for each in live):
        return "is in a module that nothing uses any more"
    return ""


def found_again(check: Check, path: str, sources: Sources) -> list[Located]:
    """The statements that may be the check, unchanged but for renaming."""
    code, names = _words(check.code), set(words_of(path, sources.get(path, b"")))
    own = _in_its_unit(check, path, sources)
    found = [(path, each) for each in own if _is_renaming(code, _words(_code(each)), names)]
    if not found:  # it may have moved to another file
        copies = list(_copies(sources, check.code))
        found = copies if len(copies) >= check.copies else []
    return [(path, each) for path, each in found if len(each.outer) <= check.depth]


def _in_its_unit(check: Check, path: str, sources: Sources) -> list[Statement]:
    own = statements_of(path, sources.get(path, b""))
    return [each for each in own if each.unit == check.unit] or list(own)


def _code(statement: Statement) -> str:
    return " ".join((*statement.directives, *statement.condition, *statement.action))


def _words(code: str) -> list[str]:
    return _WORD.findall(code)


def _at_places(sources: Sources, signature: str) -> Iterator[Located]:
    """Not a line that merely crashed: its fix changes it."""
    for name, _, line in _PLACE.findall(signature):
        printed = "/" + name.rpartition("../")[2].removeprefix("/src/").removeprefix("./")
        named = [path for path in sources if f"/{path}".endswith(printed)]
        named = named or [
            path for path in sources if printed.endswith(f"/{PurePosixPath(path).name}")
        ]
        for path in named:
            there = [each for each in statements_of(path, sources[path]) if int(line) in each.lines]
            quoted = [each for each in there if _score(each, signature)]
            reports = [each for each in there if any(map(_REPORTS.fullmatch, each.words))]
            yield from ((path, each) for each in quoted or reports)


def _literals_of(data: bytes) -> Iterator[str]:
    return (
        (double or single).decode(errors="replace") for double, single in _LITERAL.findall(data)
    )


def _score(statement: Statement, signature: str) -> int:
    return max((_letters_in(signature, each) for each in _messages(statement)), default=0)


def _messages(statement: Statement) -> Iterator[str]:
    """Its strings, but for those that are settings. A macro's parameters stand for any text."""
    words = statement.words
    if macro := re.fullmatch(r"`define \w+(?:\((.*?)\))?(.*)", words[0]):
        parameters = "|".join(re.findall(r"(?:^|,)\s*(\w+)", macro[1] or "")) or "(?!)"
        strings = _literals_of(macro[2].encode())
        yield from (re.sub(rf"(?<!%)\b({parameters})\b", "%s", each) for each in strings)
    elif not {"parameter", "localparam"} & {*words}:
        for at, word in enumerate(words):
            is_setting = words[at - 1] in ("==", "!=") or words[max(at - 3, 0)] == "."
            if is_string(word) and not is_setting:
                yield word[1:-1]


def _callers(sources: Sources, found: list[Located]) -> list[Located]:
    """If only a macro or a task was found, any use of it may have fired.

    Those in a bench are left out: there are many, and the control covers them.
    """
    callers: list[Located] = []
    seen = {word for _, statement in found for word in statement.action[:1]}
    while names := {each.defines or each.routine for p, each in found if is_hdl(p)} - seen - {""}:
        seen |= names
        found = [
            (path, statement)
            for path, data in sources.items()
            if is_hdl(path) and any(name.encode() in data for name in names)
            for statement in statements_of(path, data)
            if not names.isdisjoint(re.findall(r"`?\w+", " ".join(statement.words)))
            and (statement.defines or statement.routine) not in names
        ]
        callers += [each for each in found if not is_named_like_a_bench(each[0])]
    return callers


def _letters_in(signature: str, template: str) -> int:
    """How many letters a format string has, if it could have printed a part of the signature."""
    letters = position = 0
    template = _COLOUR.sub("", template)
    for piece in _FIELD.sub(" ", template).split():
        if (position := signature.find(piece, position)) < 0:
            return 0
        position += len(piece)
        letters += sum(map(str.isalpha, piece))
    if letters < _FEWEST_LETTERS:
        return 0
    # A number has only digits, so "TC %d successful" did not print "TC 1 NOT successful".
    for part in _FIELD.split(_NUMBER_FIELD.sub("\0", template)):
        words = (r"\s*".join(map(re.escape, each.split())) for each in part.split("\0"))
        if not re.search(_PRINTED_NUMBER.join(words), signature):
            return 0
    return letters


def _definitions(sources: Sources, found: list[Located]) -> Iterator[Located]:
    """The macros, properties and sequences that the statements use, and that switch them on."""
    seen: set[str] = set()
    while found:
        text = " ".join(
            word for _, each in found for word in _words(_code(each)) if not is_string(word)
        )
        names = set(re.findall(r"`?\w+", re.sub(r"`ifdef ", "`", text))) - seen
        seen |= names
        wanted = "|".join(name.removeprefix("`") for name in names).encode()
        mention = re.compile(rb"(?:`define|property|sequence)\s+(?:%s)\b" % wanted)
        found = [
            (path, statement)
            for path, data in sources.items()
            if names and mention.search(data)
            for statement in statements_of(path, data)
            if statement.defines in names and not _is_constant(statement)
        ]
        yield from found


def _is_constant(definition: Statement) -> bool:
    """A macro with a value and no code, such as a width. That may well be what a fix changes."""
    macro = re.fullmatch(r"`define \w+ (.+)", definition.words[0])
    return bool(macro and not re.search(r"assert|assume|\$(error|fatal|display)|`\w+\(", macro[1]))


def _copies(sources: Sources, code: str) -> Iterator[Located]:
    needle = max(re.findall(r"\w+", code), key=len, default="").encode()
    for path, data in sources.items():
        if needle in data:
            yield from ((path, each) for each in statements_of(path, data) if _code(each) == code)


def _is_renaming(old: list[str], new: list[str], names: set[str]) -> bool:
    """Whether they differ at most in names that the file no longer has."""
    if len(old) != len(new):
        return False
    pairs = {(was, now) for was, now in zip(old, new, strict=True) if was != now}
    is_one_to_one = len(pairs) == len(dict(pairs)) == len({now for _, now in pairs})
    return is_one_to_one and all(
        is_name(was) and is_name(now) and was not in names and now not in old
        and not _KEYWORD.fullmatch(was)
        for was, now in pairs
    )  # fmt: skip


def _never_runs(statement: Statement) -> bool:
    condition = statement.condition
    keywords = ("if", "assert", "else", "then", "true", "false")
    is_constant = condition and not any(
        (is_name(word) and word.lower() not in keywords) or word[0] in '`$"' for word in condition
    )
    always_fires = re.match(r"(?i)assert (\( )?((\d*'[bdh])?0|false)\b", " ".join(condition))
    closed = (each for each in (condition, *statement.outer) if each[-1:] != ("else",))
    return bool(is_constant and not always_fires) or any(
        _NEVER.match(" ".join(each)) for each in closed
    )


def _is_instantiated(sources: Sources, unit: str) -> bool:
    return bool(unit) and any(
        unit in statement.words and statement.unit != unit
        for path, data in sources.items()
        if unit.encode() in data
        for statement in statements_of(path, data)
        if statement.unit or statement.words[0] == "bind"
    )
