"""Builds the tree of a plain query in a third of sqlglot's time, and leaves any other text to sqlglot.

Parsing is most of the cost of lineage, and most queries keep to the core that all engines share. This
knows only that core, and gives up at the first word that is special in the dialect at hand.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from sqlglot import exp

_TOKEN = r"""([^\W\d]\w*|\d[\w.]*|(?:'[^'\\]*')+|"[^"\\]+"|`[^`.]+`|--|::|[<>!]=|<>|\|\||\S|\Z)"""
_BLOCK_COMMENT = r"/\*(?![+!])(?:[^*/]|\*(?!/)|/(?!\*)){0,2000}\*/"  # No hint, and none inside another.
# By the dialect's quote. In MySQL, `--` starts a comment only before a space.
_TOKENS = {
    quote: re.compile(rf"\s*(?:(?:{line}(?![^\n\r])|{_BLOCK_COMMENT})\s*)*{_TOKEN}")
    for quote, line in (('"', r"--[^\n\r]*"), ("`", r"--(?:[ \t][^\n\r]*)?"))
}
_NUMBER = re.compile(r"\d+(?:\.\d*)?")
_NOT, _COMPARISON, _SUM, _PRODUCT = 3, 4, 5, 6
_OPERATORS: dict[str, tuple[int, Any]] = {
    "OR": (1, exp.Or),
    "AND": (2, exp.And),
    **dict.fromkeys(("IS", "IN", "BETWEEN", "NOT"), (_COMPARISON, None)),
    **dict.fromkeys(("<>", "!="), (_COMPARISON, exp.NEQ)),
    "=": (_COMPARISON, exp.EQ),
    "<": (_COMPARISON, exp.LT),
    "<=": (_COMPARISON, exp.LTE),
    ">": (_COMPARISON, exp.GT),
    ">=": (_COMPARISON, exp.GTE),
    "LIKE": (_COMPARISON, exp.Like),
    "||": (_SUM, exp.DPipe),
    "+": (_SUM, exp.Add),
    "-": (_SUM, exp.Sub),
    "*": (_PRODUCT, exp.Mul),
    "/": (_PRODUCT, exp.Div),
}
_SET_OPERATIONS = {"UNION": exp.Union, "INTERSECT": exp.Intersect, "EXCEPT": exp.Except}
_FRAME = {"ROWS", "RANGE", "BETWEEN", "AND", "UNBOUNDED", "PRECEDING", "FOLLOWING", "CURRENT", "ROW"}
_UNITS = {
    unit + plural for unit in ("YEAR", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE") for plural in ("", "S")
}
_MAX_DEPTH = 60  # Keeps within Python's stack. A subquery takes more frames, so it counts as three.

T = TypeVar("T")


class Grammar(NamedTuple):
    """What the core must know of a dialect."""

    reserved: frozenset[str]  # Words that may be more than a name.
    special_calls: frozenset[str]  # Functions that have a syntax of their own.
    quote: str
    comma_is_cross_join: bool


class _NotPlain(Exception):
    pass


def parse(sql: str, grammar: Grammar) -> exp.Expr | None:
    has_escapes = "'''" in sql or grammar.quote * 2 in sql
    if has_escapes or sql.lstrip("( \t\r\n")[:4].upper() not in ("SELE", "WITH"):
        return None
    reader = _Reader(_TOKENS[grammar.quote].findall(sql), grammar)
    try:
        tree = reader.query()
        reader.expect("")
    except (_NotPlain, IndexError):
        return None
    return tree


class _Words:
    def __init__(self, tokens: list[str], grammar: Grammar) -> None:
        self.grammar = grammar
        self.tokens = tokens
        self.words = list(map(str.upper, tokens))
        self.at = 0
        self.depth = 0

    def take(self, word: str) -> bool:
        if self.words[self.at] != word:
            return False
        self.at += 1
        return True

    def expect(self, *words: str) -> None:
        if not all(map(self.take, words)):
            raise _NotPlain

    def listed(self, item: Callable[[], T]) -> list[T]:
        items = [item()]
        while self.take(","):
            items.append(item())
        return items

    def enclosed(self, item: Callable[[], T]) -> T:
        self.expect("(")
        found = item()
        self.expect(")")
        return found

    def at_name(self) -> bool:
        word = self.words[self.at]
        return (
            word not in self.grammar.reserved
            if word.isidentifier()
            else word[:1] == self.grammar.quote and len(word) > 1
        )

    def name(self, *, any_word: bool = False) -> exp.Identifier:
        if not ((any_word and self.words[self.at].isidentifier()) or self.at_name()):
            raise _NotPlain
        return self._passed_name()

    def _passed_name(self) -> exp.Identifier:
        token = self.tokens[self.at]
        self.at += 1
        return (
            exp.Identifier(this=token[1:-1], quoted=True)
            if token[0] == self.grammar.quote
            else exp.Identifier(this=token)
        )

    def alias(self) -> exp.Identifier | None:
        if self.take("AS"):
            return self.name(any_word=self.words[self.at] not in ("OF", "FROM", "WHERE"))
        return self.name() if self.at_name() else None


class _Reader(_Words):
    def query(self) -> exp.Expr:
        ctes = self.listed(self._cte) if self.take("WITH") else None
        tree = self._term()
        while (word := self.words[self.at]) in _SET_OPERATIONS:
            self.at += 1
            distinct = self.take("DISTINCT") or not self.take("ALL")
            tree = _SET_OPERATIONS[word](this=tree, expression=self._term(), distinct=distinct)
        if order := self._order():
            tree.set("order", order)
        if self.take("LIMIT"):
            tree.set("limit", exp.Limit(expression=self._operand()))
        if ctes:
            tree.set("with_", exp.With(expressions=ctes))
        return tree

    def _cte(self) -> exp.Expr:
        name = self.name()
        columns = self.enclosed(lambda: self.listed(self.name)) if self.words[self.at] == "(" else None
        self.expect("AS")
        return exp.CTE(this=self._subquery().this, alias=exp.TableAlias(this=name, columns=columns))

    def _subquery(self) -> exp.Expr:
        self.depth += 3
        if self.depth > _MAX_DEPTH:
            raise _NotPlain
        inner = self.enclosed(self.query)
        self.depth -= 3
        return exp.Subquery(this=inner)

    def _term(self) -> exp.Expr:
        if not self.take("SELECT"):
            return self._subquery()
        parts: dict[str, Any] = {"distinct": exp.Distinct()} if self.take("DISTINCT") else {}
        parts["expressions"] = self.listed(self._projection)
        if self.take("FROM"):
            parts["from_"] = exp.From(this=self._item())
            parts["joins"] = list(iter(self._join, None))
        if self.take("WHERE"):
            parts["where"] = exp.Where(this=self._expression())
        if self.take("GROUP"):
            self.expect("BY")
            rolls_up = self.take("ROLLUP")
            keys = self.enclosed(self._expressions) if rolls_up else self._expressions()
            parts["group"] = exp.Group(expressions=[exp.Rollup(expressions=keys)] if rolls_up else keys)
        if self.take("HAVING"):
            parts["having"] = exp.Having(this=self._expression())
        return exp.Select(**parts)

    def _projection(self) -> exp.Expr:
        if self.take("*"):
            return exp.Star()
        if self.words[self.at + 1 : self.at + 3] == [".", "*"]:
            table = self.name()
            self.at += 2
            return exp.Column(this=exp.Star(), table=table)
        value = self._expression()
        if type(value) is exp.EQ:  # In T-SQL, that gives an alias.
            raise _NotPlain
        alias = self.alias()
        return value if alias is None else exp.Alias(this=value, alias=alias)

    def _item(self) -> exp.Expr:
        if self.words[self.at] == "(":
            item = self._subquery()
        else:
            names = [self.name()]
            while len(names) < 3 and self.take("."):
                names.append(self.name())
            item = exp.Table(**dict(zip(("this", "db", "catalog"), reversed(names), strict=False)))
        if alias := self.alias():
            item.set("alias", exp.TableAlias(this=alias))
        return item

    def _join(self) -> exp.Expr | None:
        if self.take(","):
            return exp.Join(this=self._item(), kind="CROSS" if self.grammar.comma_is_cross_join else None)
        side = next(filter(self.take, ("LEFT", "RIGHT", "FULL")), None)
        kind = next(filter(self.take, ("OUTER",) if side else ("INNER", "CROSS")), None)
        if not (side or kind or self.words[self.at] == "JOIN"):
            return None
        self.expect("JOIN")
        join = exp.Join(this=self._item(), side=side, kind=kind)
        if self.take("ON"):
            join.set("on", self._expression())
        elif self.take("USING"):
            join.set("using", self.enclosed(lambda: self.listed(self.name)))
        return join

    def _order(self) -> exp.Expr | None:
        if not self.take("ORDER"):
            return None
        self.expect("BY")
        return exp.Order(expressions=self.listed(self._ordered))

    def _ordered(self) -> exp.Expr:
        key = exp.Ordered(this=self._expression())
        self.at += self.words[self.at] in ("ASC", "DESC")
        self.at += 2 * (self.words[self.at] == "NULLS" and self.words[self.at + 1] in ("FIRST", "LAST"))
        return key

    def _expressions(self) -> list[exp.Expr]:
        return self.listed(self._expression)

    def _expression(self, tighter_than: int = 0) -> exp.Expr:
        self.depth += 1
        if self.depth > _MAX_DEPTH:
            raise _NotPlain
        left = self._operand()
        while self.take("::"):
            left = self._typed(left)
            if self.at_name():  # An alias, or the rest of `double precision`.
                raise _NotPlain
        while (operator := _OPERATORS.get(self.words[self.at])) and operator[0] > tighter_than:
            strength, node = operator
            if node is None:
                left = self._predicate(left)
            else:
                self.at += 1
                left = node(this=left, expression=self._expression(strength))
        self.depth -= 1
        return left

    def _predicate(self, left: exp.Expr) -> exp.Expr:
        if self.take("NOT"):
            if self.words[self.at] == "NOT":
                raise _NotPlain
            return exp.Not(this=self._predicate(left))
        if self.take("IS"):
            negated = self.take("NOT")
            self.expect("NULL")
            test = exp.Is(this=left, expression=exp.Null())
            return exp.Not(this=test) if negated else test
        if self.take("LIKE"):
            return exp.Like(this=left, expression=self._expression(_COMPARISON))
        if self.take("BETWEEN"):
            low = self._expression(_COMPARISON)
            self.expect("AND")
            return exp.Between(this=left, low=low, high=self._expression(_COMPARISON))
        self.expect("IN")
        if self.words[self.at + 1] in ("SELECT", "WITH"):
            return exp.In(this=left, query=self._subquery())
        return exp.In(this=left, expressions=self.enclosed(self._expressions))

    def _operand(self) -> exp.Expr:
        word, following = self.words[self.at], self.words[self.at + 1]
        if following == "(" and word.isidentifier() and word not in self.grammar.special_calls:
            return self._call()
        if following[:1] != "'" and self.at_name():
            first = self._passed_name()
            if following != ".":
                return exp.Column(this=first)
            self.at += 1
            return exp.Column(table=first, this=self.name(any_word=True))
        if word == "(":
            is_query = following in ("SELECT", "WITH")
            return self._subquery() if is_query else exp.Paren(this=self.enclosed(self._expression))
        self.at += 1
        if word[:1] == "'" and len(word) > 1:
            return exp.Literal(this=self.tokens[self.at - 1][1:-1].replace("''", "'"), is_string=True)
        if _NUMBER.fullmatch(word):
            return exp.Literal(this=word, is_string=False)
        return self._introduced(word, following)

    def _introduced(self, word: str, following: str) -> exp.Expr:
        """The operand that this word, which has been passed, begins."""
        if word in ("NOT", "-"):
            return (
                exp.Not(this=self._expression(_NOT))
                if word == "NOT"
                else exp.Neg(this=self._expression(_PRODUCT))
            )
        if word == "NULL":
            return exp.Null()
        if word == "CASE":
            return self._case()
        if word == "EXISTS":
            return exp.Exists(this=self._subquery().this)
        if word == "CAST":
            return self.enclosed(self._cast)
        if word in ("DATE", "TIMESTAMP") and following[:1] == "'":
            return exp.Cast(this=self._operand())
        if (
            word == "INTERVAL"
            and (following[:1] == "'" or following.isdigit())
            and self.words[self.at + 1] in _UNITS
        ):
            self.at += 2
            return exp.Interval()
        raise _NotPlain

    def _case(self) -> exp.Expr:
        subject = None if self.words[self.at] == "WHEN" else self._expression()
        arms = []
        while self.take("WHEN"):
            condition = self._expression()
            self.expect("THEN")
            arms.append(exp.If(this=condition, true=self._expression()))
        default = self._expression() if self.take("ELSE") else None
        self.expect("END")
        return exp.Case(this=subject, ifs=arms, default=default)

    def _cast(self) -> exp.Expr:
        value = self._expression()
        self.expect("AS")
        return self._typed(value)

    def _typed(self, value: exp.Expr) -> exp.Expr:
        self.name(any_word=True)
        if self.words[self.at] == "(" and self.words[self.at + 1].isdigit():
            self.enclosed(self._expressions)
        return exp.Cast(this=value)

    def _call(self) -> exp.Expr:
        name = self.tokens[self.at]
        self.at += 2
        if self.take("DISTINCT"):
            arguments: list[exp.Expr] = [exp.Distinct(expressions=self._expressions())]
        else:
            arguments = (
                [exp.Star()] if self.take("*") else [] if self.words[self.at] == ")" else self._expressions()
            )
        self.expect(")")
        call = exp.Anonymous(this=name, expressions=arguments)
        return self.enclosed(lambda: self._window(call)) if self.take("OVER") else call

    def _window(self, call: exp.Expr) -> exp.Expr:
        partition = self._expressions() if self.take("PARTITION") and self.take("BY") else None
        window = exp.Window(this=call, partition_by=partition, order=self._order())
        while self.words[self.at] in _FRAME or self.words[self.at].isdigit():
            self.at += 1
        return window
