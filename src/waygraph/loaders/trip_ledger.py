"""The ledger of a batch of trip files, with the file and row of everything in it."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from waygraph.loaders.sources import Source
from waygraph.loaders.tables import RAGGED, Aliases, read_table
from waygraph.loaders.trip_files import TripFile
from waygraph.model.arrays import Bools, Ints, offsets_of
from waygraph.model.ledger import EXAMPLES_KEPT, Ledger


class Book:
    """Knows which of the files' trips are `kept`, and why the others are not."""

    def __init__(self, files: Sequence[TripFile]) -> None:
        self._names = np.array([file.source.name for file in files], object)
        self._starts = offsets_of([len(file.data) for file in files])
        self._rows = np.concatenate([file.data["row"].to_numpy() for file in files])
        self.kept = np.ones(len(self._rows), np.bool_)
        ragged = [(file.source.name, row, RAGGED) for file in files for row, _ in file.ragged]
        self.rejects = [pd.DataFrame(ragged, columns=["file", "row", "reason"])]
        self.ledger = Ledger("trips", read=len(self._rows) + len(ragged))
        self.ledger.drop(RAGGED, len(ragged), (f"{name}, row {row}" for name, row, _ in ragged))
        for file in files:
            for remark, rows in file.notes.items():
                self.ledger.note(remark, len(rows), (f"{file.source.name}, row {row}" for row in rows))

    def drop(self, reason: str, rows: Bools) -> None:
        """Leave out those of the marked trips that are still kept."""
        found = np.flatnonzero(rows & self.kept)
        if len(found):
            self.ledger.drop(reason, len(found), self._examples(found))
            self.rejects.append(self._places(found).assign(reason=reason))
            self.kept[found] = False

    def note(self, remark: str, rows: Bools) -> None:
        """Count something about those of the marked trips that are kept."""
        found = np.flatnonzero(rows & self.kept)
        self.ledger.note(remark, len(found), self._examples(found))

    def _places(self, rows: Ints) -> pd.DataFrame:
        files = self._names[np.searchsorted(self._starts, rows, "right") - 1]
        return pd.DataFrame({"file": files, "row": self._rows[rows]})

    def _examples(self, rows: Ints) -> Iterator[str]:
        for file, row in self._places(rows[:EXAMPLES_KEPT]).itertuples(index=False):
            yield f"{file}, row {row}"


def list_rejects(
    found: Iterable[list[pd.DataFrame]], sources: Iterable[Source], aliases: Aliases
) -> pd.DataFrame:
    """The `rejects` of all books with their `cells`. The files are read again, so that a load need not keep text."""
    rejects = pd.concat([table for tables in found for table in tables]).astype({"row": "int64"})
    rejects, by_name = rejects.sort_values(["file", "row"], ignore_index=True), {s.name: s for s in sources}
    cells: list[str] = []
    for name, rows in rejects.groupby("file")["row"]:
        table = read_table(by_name[str(name)], aliases)
        wanted = np.isin(table.rows, rows)
        texts = (",".join(map(str, row.values())) for row in table.data.filter(wanted).to_pylist())
        cells.extend(rows.map(dict(table.ragged) | dict(zip(table.rows[wanted], texts, strict=True))))
    return rejects.assign(cells=cells)
