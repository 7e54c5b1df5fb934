"""Pick attributes out of an events file without building an object for each event.

Events are nearly all of a run's output, and a general XML parser spends its time on those that legs do not
need. The file is a flat list of `<event .../>` tags, so a compiled loop can read it.
"""

import html
from collections.abc import Iterator, Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray

from waygraph.loaders.matsim_xml import MAX_TAG_BYTES, cut_off, malformed, root_of, too_long
from waygraph.loaders.sources import Source
from waygraph.model.arrays import Ints
from waygraph.model.errors import InputError

Bytes = NDArray[np.uint8]
BLOCK = 1 << 19

_LESS, _MORE, _SLASH, _EQUALS, _QUOTE, _APOSTROPHE, _BANG, _DASH, _SPACE, _TAB, _NEWLINE = b"<>/=\"'!- \t\n"
_UNFINISHED, _BROKEN = -1, -2
_BEFORE, _INSIDE, _AFTER, _FAULT = range(4)


def scan_events(
    source: Source, types: Sequence[str], columns: Sequence[Sequence[str]]
) -> Iterator[Iterator[tuple[str, ...]]]:
    """Blocks of rows, one row for each event of the given types: its type, then a value for each column.

    A column lists the attributes that may fill it, and is empty if the event has none of them.
    """
    named = [(name, column) for column, names in enumerate([["type"], *columns]) for name in names]
    names, slots = _keys([name for name, _ in named]), np.array([column for _, column in named])
    tags, wanted, width = _keys(["events", "event"]), _keys(types), len(columns) + 1
    offset, state = root_of(source).offset, _BEFORE
    with source.open() as stream:
        line, rest = stream.read(offset).count(b"\n") + 1, stream.read(len(b"<events"))
        if rest != b"<events":
            raise _not_utf8(source)
        while block := stream.read(BLOCK):
            offset += len(block)
            source.check_ratio(offset)
            if len(rest) > MAX_TAG_BYTES:
                raise too_long(source, line)
            data = np.frombuffer(rest + block, np.uint8)
            values, done, state = _scan(data, state, tags, names, slots, wanted, width)
            line, rest = line + int(np.count_nonzero(data[:done] == _NEWLINE)), data[done:].tobytes()
            if state == _FAULT:
                raise malformed(source, line, "this is not a well-formed event within <events>")
            try:
                text = html.unescape(values.tobytes().decode())
            except UnicodeDecodeError as error:
                raise _not_utf8(source) from error
            yield zip(*[iter(text.split("\0")[:-1])] * width, strict=True)
    if state != _AFTER or rest:
        raise cut_off(source, line, "events")


def _not_utf8(source: Source) -> InputError:
    return InputError(f"{source.name} is not UTF-8 text. Save it as UTF-8, as MATSim does.")


def _keys(words: Sequence[str]) -> Ints:
    return np.array([_key(np.frombuffer(word.encode(), np.uint8), 0, len(word)) for word in words])


@njit(cache=True, inline="always")
def _key(data: Bytes, start: int, stop: int) -> int:
    """A 64-bit hash of a word, so that words are compared in one step."""
    key = 0
    for at in range(start, stop):
        key = (key ^ np.int64(data[at])) * 1099511628211  # type: ignore[assignment]
    return key


@njit(cache=True, inline="always")
def _skip_space(data: Bytes, at: int) -> int:
    while at < len(data) and _TAB <= data[at] <= _SPACE:
        at += 1
    return at


@njit(cache=True, inline="always")
def _skip_name(data: Bytes, at: int) -> int:
    while at < len(data) and data[at] > _APOSTROPHE and data[at] != _SLASH and not _LESS <= data[at] <= _MORE:
        at += 1
    return at


@njit(cache=True)
def _skip_comment(data: Bytes, at: int) -> int:
    if at + 3 < len(data) and not data[at + 2] == data[at + 3] == _DASH:
        return _BROKEN
    for end in range(at + 6, len(data)):
        if data[end] == _MORE and data[end - 1] == data[end - 2] == _DASH:
            return end + 1
    return _UNFINISHED


@njit(cache=True, inline="always")
def _attributes(data: Bytes, at: int, names: Ints, slots: Ints, spans: Ints) -> int:
    """Note where the named attributes' values lie, and return the position after the tag."""
    spans[:] = 0
    while True:
        name = _skip_space(data, at)
        name_end = _skip_name(data, name)
        sign = _skip_space(data, name_end)
        if sign < len(data) and name == name_end and data[name] == _MORE:
            return name + 1
        quote = _skip_space(data, sign + 1)
        if quote >= len(data):
            return _UNFINISHED
        if name == name_end:
            return name + 2 if data[name] == _SLASH and data[name + 1] == _MORE else _BROKEN
        mark, at = data[quote], quote + 1
        if data[sign] != _EQUALS or (mark != _QUOTE and mark != _APOSTROPHE):
            return _BROKEN
        while at < len(data) and data[at] != mark:
            if data[at] == _LESS or data[at] < _TAB:
                return _BROKEN
            at += 1
        key = _key(data, name, name_end)
        for known in range(len(names)):
            if names[known] == key:
                spans[slots[known], 0], spans[slots[known], 1] = quote + 1, at
                break
        at += 1


@njit(cache=True, inline="always")
def _copy_row(data: Bytes, spans: Ints, wanted: Ints, values: Bytes, used: int) -> int:
    kind = _key(data, spans[0, 0], spans[0, 1])
    for known in range(len(wanted)):
        if wanted[known] == kind:
            for column in range(len(spans)):
                for at in range(spans[column, 0], spans[column, 1]):
                    values[used] = data[at]
                    used += 1
                values[used] = 0
                used += 1
            break
    return used


@njit(cache=True, nogil=True)
def _scan(
    data: Bytes, state: int, tags: Ints, names: Ints, slots: Ints, wanted: Ints, width: int
) -> tuple[Bytes, int, int]:
    """The wanted values, each ended by a zero byte; where the first unread tag starts; and the new state."""
    values = np.empty(len(data) + len(data) // len("<event>") * width, np.uint8)
    spans, used, at = np.zeros((width, 2), np.int64), 0, _skip_space(data, 0)
    while at + 1 < len(data):
        if data[at] != _LESS:
            end = _BROKEN
        elif data[at + 1] == _BANG:
            end = _skip_comment(data, at)
        else:
            closing = data[at + 1] == _SLASH
            name_end = _skip_name(data, at + 1 + closing)
            tag, end = (
                _key(data, at + 1 + closing, name_end),
                _attributes(data, name_end, names, slots, spans),
            )
            if end < 0:
                pass
            elif tag == tags[1] and state == _INSIDE:
                used = _copy_row(data, spans, wanted, values, used)
            elif tag == tags[0] and state == (_INSIDE if closing else _BEFORE):
                state = _AFTER if closing or data[end - 2] == _SLASH else _INSIDE
            else:
                end = _BROKEN
        if end < 0:
            return values[:used], at, _FAULT if end == _BROKEN else state
        at = _skip_space(data, end)
    return values[:used], at, state
