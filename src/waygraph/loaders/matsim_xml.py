"""Stream MATSim's XML files. No DTD is fetched, and a file that declares entities is refused."""

from collections.abc import Callable, Iterator
from typing import NamedTuple
from xml.parsers import expat

from waygraph.loaders.sources import Source
from waygraph.model.errors import InputError

MAX_TAG_BYTES = 1 << 20
"""The most that one tag or comment, or all before the root element, may take."""

_BLOCK = 1 << 16
Attributes = dict[str, str]


class Root(NamedTuple):
    """A file's outermost element, and the byte at which it starts."""

    tag: str
    offset: int


class _FoundError(Exception):
    """Stops the parser at the root element."""


def root_of(source: Source) -> Root:
    """The outermost element, which tells the kind of file."""
    parser = _parser()

    def start(tag: str, _: Attributes) -> None:
        raise _FoundError(Root(tag, parser.CurrentByteIndex))

    parser.StartElementHandler = start
    with source.open() as stream:
        head = stream.read(MAX_TAG_BYTES)
    try:
        _feed(source, parser, head)
    except _FoundError as found:
        root: Root = found.args[0]
        return root
    raise InputError(f"{source.name} is empty or cut off: it has no XML element. Copy or download it again.")


def walk(
    source: Source, root: str, start: Callable[[str, Attributes], None], end: Callable[[str, str], None]
) -> Iterator[None]:
    """Call `start(tag, attributes)` and `end(tag, text)` for each element, yielding after each block.

    A `KeyError` of theirs is reported as a missing attribute, and a `ValueError` as it is, with the line.
    """
    if (found := root_of(source).tag) != root:
        raise InputError(f"{source.name} is not a MATSim {root} file: it holds <{found}>. Check the path.")
    parser, text = _parser(), list[str]()

    def opened(tag: str, attributes: Attributes) -> None:
        text.clear()
        start(tag, attributes)

    parser.StartElementHandler, parser.CharacterDataHandler = opened, text.append
    parser.EndElementHandler = lambda tag: end(tag, "".join(text).strip())
    fed = 0
    for block in source.blocks(_BLOCK):
        _feed(source, parser, block)
        fed += len(block)
        if (fed - parser.CurrentByteIndex) % (1 << 32) > MAX_TAG_BYTES:  # the index may have 32 bits
            raise too_long(source, parser.CurrentLineNumber)
        yield
    try:
        parser.Parse(b"", True)
    except expat.ExpatError as error:
        raise cut_off(source, error.lineno, root) from error
    yield


def cut_off(source: Source, line: int, root: str) -> InputError:
    """The error for a file that ends too soon."""
    return InputError(
        f"{source.name} is cut off: it ends at line {line:,}, before </{root}>. "
        "Wait for the run to finish, or copy the file again."
    )


def malformed(source: Source, line: int, cause: str) -> InputError:
    """The error for a file that MATSim cannot have written."""
    return InputError(f"{source.name}, line {line:,}: {cause}. Use the XML file as MATSim wrote it.")


def too_long(source: Source, line: int) -> InputError:
    """The error for a tag beyond `MAX_TAG_BYTES`."""
    return malformed(source, line, f"a tag is longer than {MAX_TAG_BYTES >> 20} MiB")


def _parser() -> expat.XMLParserType:
    def refuse(name: str, *_: object) -> None:
        raise ValueError(f"it declares the XML entity {name!r}, and entities are not read")

    parser = expat.ParserCreate()
    parser.buffer_text, parser.EntityDeclHandler = True, refuse
    return parser


def _feed(source: Source, parser: expat.XMLParserType, block: bytes) -> None:
    try:
        parser.Parse(block)
    except expat.ExpatError as error:
        raise malformed(source, error.lineno, f"this is not XML ({expat.ErrorString(error.code)})") from error
    except KeyError as error:
        raise malformed(source, parser.CurrentLineNumber, f"an element lacks {error}") from error
    except (ValueError, LookupError) as error:
        raise malformed(source, parser.CurrentLineNumber, str(error)) from error
