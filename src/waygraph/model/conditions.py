"""Conditions on attributes, such as `age >= 65 and gender = 'female'`, which define groups.

A condition is parsed and applied to a table here. It never becomes part of a query.
"""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from waygraph.model.arrays import Bools
from waygraph.model.errors import InputError

MAX_CONDITION_LENGTH = 10_000
_MAX_DEPTH = 50
_TOKEN = re.compile(
    r"""\s*(?:(?P<text>'(?:[^']|'')*'|"(?:[^"]|"")*")|(?P<number>-?\d+(?:\.\d+)?(?![\w.]))"""
    r"""|(?P<word>\w+)|(?P<sign>[<>!=]=|<>|\S))"""
)
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq, "==": operator.eq, "!=": operator.ne, "<>": operator.ne,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
CLOCK_ATTRIBUTES: Mapping[str, Callable[[Any], Any]] = {
    "year": lambda time: time.year,
    "month": lambda time: time.month,
    "weekday": lambda time: time.day_of_week + 1,
    "hour": lambda time: time.hour,
}
"""Attributes that follow from `started_at`, on the local clock. Monday is weekday 1."""

# True, false, or missing where the attribute is unknown: `not age > 30` leaves out unknown ages too.
_Test = Callable[[pd.DataFrame], "pd.Series[bool]"]


@dataclass(frozen=True)
class Condition:
    """A parsed condition and the attributes that it reads."""

    attributes: frozenset[str]
    _test: _Test

    def matches(self, table: pd.DataFrame) -> Bools:
        """Which rows meet the condition. Text is compared without regard to letter case."""
        return self._test(table).to_numpy(np.bool_, na_value=False)


def parse_condition(text: str) -> Condition:
    """Parse comparisons, `between`, `in` and `is null`, joined by `and`, `or`, `not` and brackets."""
    if len(text) > MAX_CONDITION_LENGTH:
        raise InputError(f"A condition may have at most {MAX_CONDITION_LENGTH:,} characters.")
    parser = _Parser(text)
    test = parser.either(0)
    if parser.tokens:
        parser.fail("'and', 'or' or the end")
    return Condition(frozenset(parser.attributes), test)


def quoted(value: object) -> str:
    """A value as it is written in a condition."""
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)


def attribute(table: pd.DataFrame, name: str) -> "pd.Series[Any]":
    """A column of the table, or one of `CLOCK_ATTRIBUTES`."""
    if name in table:
        return table[name]
    if name in CLOCK_ATTRIBUTES and "started_at" in table:
        return pd.Series(CLOCK_ATTRIBUTES[name](table["started_at"].dt), dtype="Int64")
    raise InputError(f"There is no attribute {name!r}. There are: {', '.join(table.columns)}.")


def _compare(name: str, sign: str, literal: str) -> _Test:
    def test(table: pd.DataFrame) -> "pd.Series[bool]":
        column = attribute(table, name)
        value: object = literal.casefold()
        try:
            if isinstance(column.dtype, pd.DatetimeTZDtype):
                value = pd.Timestamp(pd.to_datetime(literal, format="ISO8601"), tz=column.dtype.tz)
            elif pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
                value = float(literal)
            else:
                column = column.astype("str").str.casefold()
        except ValueError:
            raise InputError(f"{name} cannot be compared with {literal!r}: it is not text.") from None
        result: pd.Series[bool] = _COMPARISONS[sign](column, value).astype("boolean").mask(column.isna())
        return result

    return test


def _joined(join: Callable[[Any, Any], Any], tests: list[_Test]) -> _Test:
    return lambda table: reduce(join, (test(table) for test in tests))


def _negated(test: _Test) -> _Test:
    return lambda table: ~test(table)


class _Parser:
    """Recursive descent; `or` binds loosest, then `and`, then `not`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = [(str(match.lastgroup), match.group().strip()) for match in _TOKEN.finditer(text)]
        self.attributes: set[str] = set()

    def fail(self, expected: str) -> NoReturn:
        found = repr(self.tokens[0][1]) if self.tokens else "the end"
        raise InputError(
            f"Cannot read the condition {self.text!r}: expected {expected}, found {found}. "
            "Write it like: age >= 50 and gender = 'female'"
        )

    def accept(self, *spellings: str) -> str | None:
        if self.tokens and self.tokens[0][1].lower() in spellings:
            return self.tokens.pop(0)[1].lower()
        return None

    def expect(self, *spellings: str) -> str:
        return self.accept(*spellings) or self.fail(" or ".join(map(repr, spellings)))

    def take(self, what: str, *kinds: str) -> str:
        if not self.tokens or self.tokens[0][0] not in kinds:
            self.fail(what)
        kind, token = self.tokens.pop(0)
        return token[1:-1].replace(token[0] * 2, token[0]) if kind == "text" else token

    def value(self) -> str:
        return self.take("a number or quoted text", "number", "text", "word")

    def either(self, depth: int) -> _Test:
        tests = [self.both(depth)]
        while self.accept("or"):
            tests.append(self.both(depth))
        return _joined(operator.or_, tests)

    def both(self, depth: int) -> _Test:
        tests = [self.term(depth)]
        while self.accept("and"):
            tests.append(self.term(depth))
        return _joined(operator.and_, tests)

    def term(self, depth: int) -> _Test:
        if depth > _MAX_DEPTH:
            self.fail(f"at most {_MAX_DEPTH} levels of nesting")
        if self.accept("not"):
            return _negated(self.term(depth + 1))
        if self.accept("("):
            test = self.either(depth + 1)
            self.expect(")")
            return test
        if self.tokens and self.tokens[0][0] == "number":
            bound, sign, name = self.value(), self.expect(*_COMPARISONS), self.name()
            tests = [_compare(name, _MIRRORED.get(sign, sign), bound)]
            if second := self.accept(*_MIRRORED):
                tests.append(_compare(name, second, self.value()))
            return _joined(operator.and_, tests)
        return self.predicate(self.name())

    def name(self) -> str:
        name = self.take("an attribute", "word").lower()
        self.attributes.add(name)
        return name

    def predicate(self, name: str) -> _Test:
        word = self.expect(*_COMPARISONS, "between", "in", "not", "is")
        if word in _COMPARISONS:
            return _compare(name, word, self.value())
        if word == "not":
            self.expect("in")
            return _negated(self.among(name))
        if word == "in":
            return self.among(name)
        if word == "between":
            low, _, high = self.value(), self.expect("and"), self.value()
            return _joined(operator.and_, [_compare(name, ">=", low), _compare(name, "<=", high)])
        known = bool(self.accept("not"))
        self.expect("null")
        return lambda table: (attribute(table, name).notna() == known).astype("boolean")

    def among(self, name: str) -> _Test:
        self.expect("(", "[")
        tests = [_compare(name, "=", self.value())]
        while self.accept(","):
            tests.append(_compare(name, "=", self.value()))
        self.expect(")", "]")
        return _joined(operator.or_, tests)
