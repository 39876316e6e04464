"""Decides which values are secrets, and finds them in a text, however they are escaped."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from benchcell_child.contract.catalogue import FUSERS

Span = tuple[int, int]

_SHORTEST = 8
_LONG = 16  # a name is seldom this long, and a generated token is never shorter
_SECRET_WORD = re.compile(
    r"\w*(TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|APIKEY)|(SSH)?PASS|CREDENTIALS?|PAT|PWD"
    r"|AUTH(ORIZATION)?"
)
_KINDS_OF_SECRET_KEY = {
    "API",
    "ACCESS",
    "PRIVATE",
}  # any other KEY may be that of a cache or a sort
_NUMBER = re.compile(r"[\d.:-]+")
_WORDS = re.compile(r"[a-z]+([-_ ][a-z]+)*")
_URL_LOGIN = re.compile(
    r"""
    :\\?/\\?/ (?:
        (?P<user> [^\s/?\#:"<>\[,]* ) \\?:
        (?! \d{1,5} [/,;?\#\\')\]] )                   # a port
        (?P<password> [^\s/"<>]* | [^\s@"<>]* )
      | (?<! ssh:// ) (?P<token> [^\s/?\#:"<>\[,@]{8,} )
    ) (?<! \\ ) \\?@
    """,
    re.VERBOSE,
)
# As a shell, inline YAML, JSON or a URL's query gives a value to a name.
_ASSIGNMENT = re.compile(
    r"""(\b[A-Z][A-Z\d_]*|(?<=[?&])\w+)["']?(?:=|:\s*)(?:"([^"]*)"|'([^']*)'|([^\s,;&}"']+))"""
)
# As an option or an HTTP header of a build command gives one.
_OPTION = re.compile(r"""--([\w-]+)[= ]["']?([^\s"']+)""")
_HEADER = re.compile(r"(Authorization): *(?:\w+ +)?([\w.~+/=-]+)", re.IGNORECASE)
_AFTER_A_CUT = re.compile(r"\.\.\.| \(|['\"]?$", re.MULTILINE)
_OTHER_SPELLINGS = {
    "'": r"""'\\*"'\\*"'|'\\+''|''|&apos;""",
    '"': '""|&quot;',
    "&": "&amp;",
    "<": "&lt;",
    ">": "&gt;",
}


@dataclass(frozen=True)
class Secret:
    """A value to mask, with the name of its variable."""

    name: str
    value: str
    is_certain: bool  # if not, it may turn out to be the name of a model, a fuser or a commit

    @functools.cached_property
    def is_plain(self) -> bool:
        """Whether it is a number or a word that any report might hold."""
        is_word = len(self.value) < _LONG and _WORDS.fullmatch(self.value)
        return bool(is_word or _NUMBER.fullmatch(self.value))

    def may_be_in(self, text: str) -> bool:
        """A quick test, which holds for any text that has the value's start in any spelling."""
        return all(part in text for part in self._literal_parts)

    def spans(self, text: str, needs_name: bool = False) -> list[Span]:
        """Finds the whole value. With `needs_name`, only where it follows its variable's name."""
        if not self.may_be_in(text):
            return []
        before = _in_any_spelling(self.name) + r"\W{1,12}" if needs_name else ""
        return [match.span(1) for match in re.finditer(f"{before}({self._pattern})", text)]

    def cut_spans(self, text: str) -> Iterator[Span]:
        """Finds the start of a long value where a message was cut short in the middle of it."""
        if len(self.value) >= _LONG and not self.is_plain:
            for match in re.finditer(re.escape(self.value[:_SHORTEST]), text):
                end = match.end()
                for character in self.value[_SHORTEST:]:
                    if not text.startswith(character, end):
                        break
                    end += 1
                if _AFTER_A_CUT.match(text, end):
                    yield match.start(), end

    @functools.cached_property
    def _literal_parts(self) -> list[str]:
        return re.findall(r"[A-Za-z\d]+", self.value[:_SHORTEST], re.ASCII)

    @functools.cached_property
    def _pattern(self) -> str:
        if _NUMBER.fullmatch(self.value):  # but not some digits of a longer number
            return rf"(?<!\d)(?<!\d\.){re.escape(self.value)}(?!\.?\d)"
        return _in_any_spelling(self.value)


def secrets_in_variable(name: str, value: str) -> Iterator[Secret]:
    """Yields a variable's value if its name calls for that, and the passwords of its URLs."""
    yield from _secrets_in_urls(value)
    words = set(re.findall(r"[A-Z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).upper()))
    is_named_secret = any(map(_SECRET_WORD.fullmatch, words))
    if not (is_named_secret or "KEY" in words) or value in FUSERS or os.path.exists(value):
        return
    is_clear = is_named_secret or bool(words & _KINDS_OF_SECRET_KEY)
    long_lines = [line for line in map(str.strip, value.splitlines()) if len(line) >= _LONG]
    for text in (value.strip(), *long_lines):
        if len(text) >= _SHORTEST:
            yield Secret(name, text, is_clear and len(text) >= _LONG)


def secrets_in_text(text: str) -> Iterator[Secret]:
    """Yields the secrets that a word of a command spells out, as in `TOKEN=... make`."""
    yield from _secrets_in_urls(text)
    for name, *quoted in (
        x for form in (_ASSIGNMENT, _OPTION, _HEADER) for x in form.findall(text)
    ):
        if not (value := "".join(quoted)).startswith("$"):
            yield from secrets_in_variable(name, value)


def url_spans(text: str) -> list[Span]:
    """Finds the passwords in URLs, and the user names that are tokens."""
    spans = []
    for match in _URL_LOGIN.finditer(text) if "@" in text else ():
        user, password = match["user"], match["password"]
        if user and (len(user) >= _LONG or not password):
            spans.append(match.span("user"))
        spans += [match.span(part) for part in ("password", "token") if match[part]]
    return spans


def _secrets_in_urls(text: str) -> Iterator[Secret]:
    for start, end in url_spans(text):
        if len(value := unquote(text[start:end])) >= _SHORTEST:
            yield Secret("password", value, len(value) >= _LONG)


def _in_any_spelling(value: str) -> str:
    """Returns a pattern for a value as it is, or escaped for JSON, a shell, a URL or a page."""
    return "".join(map(_spellings, re.findall(r"\\+|\s+|.", value)))


def _spellings(piece: str) -> str:
    if piece.isascii() and piece.isalnum():
        return piece
    if piece.isspace():
        return r"(?:\s|\\+[nrt]|%20|%0[9AaDd]|\+)+"
    if piece.startswith("\\"):
        return r"(?:\\|%5[Cc])+"
    in_utf8, in_utf16 = (piece.encode(codec, "surrogatepass") for codec in ("utf-8", "utf-16-be"))
    by_number = [
        "".join(rf"(?:%(?:25)?|\\+x){byte:02x}" for byte in in_utf8),
        "".join(rf"\\+u{unit}" for unit in in_utf16.hex(" ", 2).split()),
        f"&#(?:{ord(piece)}|x{ord(piece):x});",
    ]
    others = [_OTHER_SPELLINGS[piece]] if piece in _OTHER_SPELLINGS else []
    return "(?:{})".format(
        "|".join([*others, f"(?i:{'|'.join(by_number)})", rf"\\{{0,8}}{re.escape(piece)}"])
    )
