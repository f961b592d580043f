"""Changes to single tokens of a file. None adds or removes a line."""

from repro.answers.verilog import calls
from repro.answers.verilog.source import Source


class Edits:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._texts: dict[int, str] = {}

    def __bool__(self) -> bool:
        return bool(self._texts)

    def replace(self, index: int, text: str) -> None:
        self._texts[index] = text

    def prepend(self, index: int, text: str) -> None:
        self.replace(index, text + self._text(index))

    def append(self, index: int, text: str) -> None:
        self.replace(index, self._text(index) + text)

    def tap_draw(self, index: int, prefix: str, key: str) -> None:
        """Pass a system function's result through a tap of the same width and sign."""
        source = self._source
        callee, end = source.text(index), source.call_end(index)
        if callee == "$urandom_range":
            self.redirect(index, f"{prefix}_range", key)
            if len(source.split(index + 2, end)) == 1:
                self.prepend(end, ", 0")
            return
        kept = calls.remainder(source, index)
        if callee == "$random" and not kept:
            before, after = f"{prefix}_signed({key}, ", ")"
        else:
            high = kept.high if kept else "32'hffffffff"
            before, after = f"{prefix}_unsigned({key}, ", f", {high})"
            if callee == "$random":
                before, after = f"$signed({before}", f"{after})"
        if end <= index + 2 and calls.is_continuous(source, index):
            # With no input to change, Icarus never makes this call; a tap would turn its Z into X.
            before, after = (f" `ifndef __ICARUS__ {text} `endif " for text in (before, after))
        self.prepend(index, f" {before}")
        self.append(end, after)

    def redirect(self, index: int, callee: str, key: str) -> None:
        """Call another function, with the key ahead of the arguments."""
        has_arguments = self._source.call_end(index) > index + 2
        self.replace(index, f" {callee}")
        self.append(index + 1, f"{key}, " if has_arguments else key)

    def applied(self) -> bytes:
        data, parts, done = self._source.data, [], 0
        for index in sorted(self._texts):
            token = self._source.tokens[index]
            parts += [data[done : token.start], self._texts[index].encode()]
            done = token.end
        return b"".join((*parts, data[done:]))

    def on_one_line(self, span: range) -> str:
        tokens = self._source.tokens
        return "".join(
            self._text(at) if tokens[at - 1].end == tokens[at].start else f" {self._text(at)}"
            for at in span
        )

    def _text(self, index: int) -> str:
        return self._texts.get(index, self._source.text(index))
