"""A fitted generator as a folder of JSON, arrays and tables. Nothing is pickled, so loading runs no code from it."""

import json
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_type_hints
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from waygraph.generators.interface import Generator
from waygraph.generators.registry import Model, model_class, model_name
from waygraph.model.errors import InputError

FORMAT = 1
_INDEX, _ARRAYS = "generator.json", "arrays.npz"


def check_folder(folder: Path, *, replace: bool) -> None:
    """Refuse a place where a generator cannot be saved. Only another saved generator is ever replaced."""
    if not folder.resolve().parent.is_dir():
        raise InputError(f"{folder.parent} is not a folder. Make it, or save elsewhere.")
    if (folder / _INDEX).is_file():
        if not replace:
            raise InputError(f"{folder} holds a saved generator. Choose another folder, or add --replace.")
    elif folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is there already, and is no saved generator. Name a new folder.")


def save_generator(
    generator: Generator[Any],
    folder: Path | str,
    *,
    replace: bool = False,
    about: Mapping[str, Any] | None = None,
) -> None:
    """Write a fitted generator to a folder, with a note `about` how it was trained."""
    folder = Path(folder).resolve()
    check_folder(folder, replace=replace)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft, arrays = Path(scratch, "new"), dict[str, Any]()
        draft.mkdir()
        index = {"format": FORMAT, "model": model_name(type(generator)), "about": about or {}}
        index["fields"] = _written(generator, "model", draft, arrays)
        np.savez_compressed(draft / _ARRAYS, **arrays)
        (draft / _INDEX).write_text(json.dumps(index, indent=2, default=str), "utf-8")
        if folder.exists():
            folder.rename(Path(scratch, "old"))
        draft.rename(folder)


def load_generator(folder: Path | str, model: Model | None = None) -> Generator[Any]:
    """Read a saved generator. One of the user's own needs its class as `model`."""
    folder = Path(folder)
    index = read_index(folder)
    kind = model_class(model or index["model"])
    try:
        with np.load(folder / _ARRAYS) as arrays:
            generator: Generator[Any] = _read(index["fields"], kind, "model", folder, arrays)
    except (BadZipFile, KeyError, OSError, TypeError, ValueError) as error:
        raise InputError(
            f"{folder} is not a whole saved {model_name(kind)} ({error}). Save it again."
        ) from error
    return generator


def read_index(folder: Path) -> dict[str, Any]:
    """A saved generator's `model` and what is known `about` it."""
    try:
        index: dict[str, Any] = json.loads((folder / _INDEX).read_bytes())
        newer = index["format"] > FORMAT
    except (KeyError, OSError, TypeError, ValueError) as error:
        raise InputError(f"{folder} has no readable {_INDEX}. Name a folder that --save wrote.") from error
    if newer:
        raise InputError(
            f"{folder} has format {index['format']}, and this reads up to {FORMAT}. Upgrade waygraph."
        )
    return index


def _written(value: Any, name: str, folder: Path, arrays: dict[str, Any]) -> dict[str, Any]:
    """Store a value under a name, and return its entry in the index."""
    if is_dataclass(value):
        parts = {field.name: getattr(value, field.name) for field in fields(value)}
        entries = {key: _written(part, f"{name}.{key}", folder, arrays) for key, part in parts.items()}
        return {"class": type(value).__name__, "fields": entries}
    match value:
        case dict():
            items = enumerate(value.items())
            return {
                "items": [[key, _written(part, f"{name}.{n}", folder, arrays)] for n, (key, part) in items]
            }
        case np.ndarray():
            arrays[name] = value.astype(np.str_) if value.dtype == object else value
            return {"array": str(value.dtype)}
        case pd.DataFrame():
            value.to_parquet(folder / f"{name}.parquet")
            return {"table": None}
        case Path():
            shutil.copytree(value, folder / name.rpartition(".")[2])
            return {"folder": None}
        case None | str() | int() | float() | np.generic():
            return {"value": value.item() if isinstance(value, np.generic) else value}
    raise InputError(
        f"A {type(value).__name__} cannot be saved. Make the generator a dataclass of arrays, tables and plain values."
    )


def _read(entry: dict[str, Any], hint: Any, name: str, folder: Path, arrays: Any) -> Any:
    match entry:
        case {"fields": parts}:
            kind = {option.__name__: option for option in get_args(hint) or [hint]}[entry["class"]]
            hints = get_type_hints(kind)
            return kind(
                **{key: _read(parts[key], hints[key], f"{name}.{key}", folder, arrays) for key in parts}
            )
        case {"items": items}:
            hint = (Any, *get_args(hint))[-1]
            return {
                key: _read(part, hint, f"{name}.{n}", folder, arrays) for n, (key, part) in enumerate(items)
            }
        case {"array": dtype}:
            return arrays[name].astype(dtype, copy=False)
        case {"table": _}:
            return pd.read_parquet(folder / f"{name}.parquet")
        case {"folder": _}:
            return (folder / name.rpartition(".")[2]).resolve(strict=True)
    return entry["value"]
