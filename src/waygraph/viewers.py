"""Files for Neo4j's own viewers, Browser and Bloom."""

import json
import os
from pathlib import Path

from waygraph.exporting import check_target
from waygraph.graph.bloom import perspective
from waygraph.graph.browser import library_files
from waygraph.graph.catalog import get_dataset, list_datasets
from waygraph.graph.store import Store
from waygraph.model.errors import DatasetError
from waygraph.model.files import whole_file
from waygraph.model.progress import progress


def export_queries(folder: str | os.PathLike[str], *, replace: bool = False) -> list[Path]:
    """Write the shipped queries and the style sheet for any Browser to import. Returns the files."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    files = {Path(folder, name): content for name, content in library_files().items()}
    for file in files:
        check_target(file, (file.suffix,), replace=replace)
    for file, content in files.items():
        with whole_file(file) as part:
            part.write_bytes(content)
    return list(files)


def export_perspective(
    store: Store, file: str | os.PathLike[str], *, scale: str | None = None, replace: bool = False
) -> list[str]:
    """Write a Bloom perspective for the stored graph as `.json`, and return its search phrases.

    Widths and colours span the counts of every data set, or those of the one named by `scale`.
    """
    check_target(Path(file), (".json",), replace=replace)
    datasets = list_datasets(store)
    if not datasets:
        raise DatasetError(
            "The graph is empty, so Bloom has nothing to show. Load data, or run `waygraph demo`."
        )
    scaled_to = datasets if scale is None else [get_dataset(store, scale, "paths", "trips", "layer")]
    with progress("Measuring flows"):
        made = perspective(store, datasets, scaled_to)
    with whole_file(Path(file)) as part:
        part.write_text(json.dumps(made, indent=1), encoding="utf-8")
    return [template["text"] for template in made["templates"]]
