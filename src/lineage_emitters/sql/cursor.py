"""Reads SQL word by word, for the parts of statements that hold no expression.

Engines differ most in these parts, and the parser knows them least.
"""

from __future__ import annotations

import re
from collections.abc import Container
from functools import cache
from itertools import islice

from lineage_emitters.model import GapKind
from lineage_emitters.sql import text
from lineage_emitters.sql.errors import NotUnderstood
from lineage_emitters.sql.traits import traits_of

_DEPTH = {"(": 1, ")": -1, "[": 1, "]": -1}
_VERBS = {"select", "insert", "create", "merge"}
_GENERIC_TYPES = ("array", "map", "struct")
_DOT = re.compile(r"\s*\.\s*")
_TEMPLATE = re.compile(r"\$?\{|%[s(]|&\w|(?<=\$)\(")


@cache
def _name_part(dialect: str | None) -> re.Pattern[str]:
    family = traits_of(dialect).family
    bare = {"bigquery": r"\w[\w$*-]*", "oracle": r"\w[\w$#@]*"}.get(family, r"[#@]{0,2}\w[\w$#]*")
    return re.compile(rf'(?P<quoted>"(?:[^"]|"")*"|`(?:[^`]|``)*`|\[(?:[^\]]|\]\])*\])|{bare}')


class Cursor:
    def __init__(self, sql: str, dialect: str | None, start: int = 0) -> None:
        self.sql = sql
        self.dialect = dialect
        self.traits = traits_of(dialect)
        self.word = ""  # The next token, in lower case; empty at the end.
        self.kind: str | None = None
        self.start = self.end = start
        self.previous = ""
        self.seek(start)

    def seek(self, position: int) -> None:
        self._tokens = text.tokens(self.sql, self.dialect, position)
        self.word = ""
        self.advance()

    def advance(self) -> str:
        """Pass one token, and return it in lower case."""
        self.previous = self.word
        if token := next(self._tokens, None):
            self.word, self.kind = token[0].lower(), token.lastgroup
            self.start, self.end = token.span()
        else:
            self.word, self.kind, self.start, self.end = "", None, len(self.sql), len(self.sql)
        return self.previous

    def peek(self, ahead: int = 1) -> str:
        token = next(islice(text.tokens(self.sql, self.dialect, self.end), ahead - 1, None), None)
        return token[0].lower() if token else ""

    def take(self, *words: str) -> bool:
        """Pass these words, if they all come next."""
        if self.word != words[0] or any(self.peek(at) != word for at, word in enumerate(words[1:], 1)):
            return False
        for _ in words:
            self.advance()
        return True

    def skip(self, *words: str) -> set[str]:
        """Pass any of these words, in any order, and return those that were there."""
        found = set()
        while self.word in words:
            found.add(self.advance())
        return found

    def until(self, *stops: str) -> str:
        """The text up to one of these words, outside parentheses and CASE; or else to the statement's end."""
        start, depth, cases, angles = self.start, 0, 0, 0
        while self.word and self.word != ";":
            if depth <= 0 and self.previous != ".":
                if self.word in stops and not cases and not angles:
                    break
                angles += (self.word == "<" and self.previous in _GENERIC_TYPES) - (
                    self.word == ">" and angles > 0
                )
                cases += (self.word == "case") - (self.word == "end" and cases > 0)
            depth += _DEPTH.get(self.advance(), 0)
        return self.sql[start : self.start]

    def group(self) -> str | None:
        """The text inside the parentheses that come next, if they do."""
        if not self.take("("):
            return None
        inside = self.until(")")
        self.take(")")
        return inside

    def items(self, listed: str | None) -> list[Cursor]:
        """A cursor for each item of a list with commas."""
        cursor, items = self.over(listed or ""), []
        while cursor.word:
            items.append(self.over(cursor.until(",")))
            cursor.advance()
        return items

    def over(self, sql: str) -> Cursor:
        return Cursor(sql, self.dialect)

    def rest(self) -> str:
        rest = self.sql[self.start :]
        self.seek(len(self.sql))
        return rest

    def finish(self) -> None:
        """Pass the options at a statement's end, which must not hide another statement."""
        self.until(*_VERBS)
        if self.word in _VERBS:
            raise NotUnderstood(f"a semicolon seems to be missing before {self.word.upper()}")

    def has(self, words: Container[str]) -> bool:
        """Whether any of these words is still to come, at any depth."""
        return any(token[0].lower() in words for token in text.tokens(self.sql, self.dialect, self.start))

    def string(self) -> str | None:
        """The text of the string that comes next, if one does."""
        if self.word in ("n", "r") and self.sql[self.end : self.end + 1] in ("'", '"'):
            self.advance()
        if self.kind != "string":
            return None
        value = text.unquoted(self.sql[self.start : self.end], self.dialect)
        self.advance()
        return value

    def name(self) -> list[str]:
        """The parts of a table's name, folded. A part that is left out, as in `db..t`, is empty."""
        if self.word == "identifier" and self.peek() == "(":
            self.advance()
            inside = self.over(self.group() or "")
            if (written := inside.string()) is None or inside.word:
                raise NotUnderstood("the name of a table is computed", GapKind.DYNAMIC_SQL)
            return self.over(written).name()
        parts: list[str] = []
        for written, quoted in self._parts():
            pieces = written.split(".") if self.traits.family == "bigquery" else [written]
            parts += [self.traits.tables.fold(piece, quoted) for piece in pieces]
        return parts

    def column(self) -> str:
        """A column's name, folded, without any table before it."""
        return self.traits.columns.fold(*self._parts()[-1])

    def _parts(self) -> list[tuple[str, bool]]:
        parts, position = [], self.start
        while True:
            match = _name_part(self.dialect).match(self.sql, position)
            if _TEMPLATE.match(self.sql, match.end() if match else position):
                raise NotUnderstood("a name in it is left to a template", GapKind.DYNAMIC_SQL)
            if match and match["quoted"]:
                parts.append((match[0][1:-1].replace(match[0][-1] * 2, match[0][-1]), True))
                refuse_template(parts[-1][0])
            elif match or (parts and self.sql.startswith(".", position)):
                parts.append((match[0] if match else "", False))
            else:
                raise NotUnderstood("a name is missing from it")
            position = match.end() if match else position
            if not (dot := _DOT.match(self.sql, position)):
                self.seek(position)
                return parts
            position = dot.end()


def is_template(value: str) -> bool:
    """Whether a quoted name or a string still holds a variable of Jinja, a shell or sqlcmd."""
    return "{{" in value or "${" in value or "$(" in value


def refuse_template(name: str) -> None:
    if is_template(name):
        raise NotUnderstood("a name in it is left to a template", GapKind.DYNAMIC_SQL)
