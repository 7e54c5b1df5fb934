"""pandas and GeoPandas tables as Parquet files, so that they are read by the same rules as files."""

import shutil
import tempfile
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from waygraph.model.arrays import offsets_of
from waygraph.model.errors import InputError

if TYPE_CHECKING:
    import geopandas as gpd


def table_file(table: pd.DataFrame) -> Path:
    """A private temporary file, which lasts as long as the table. Named index levels become columns."""
    plain = pd.DataFrame(table).rename(columns=str)
    plain = plain.reset_index([name for name in plain.index.names if name is not None and name not in plain])
    shapes = [name for name, dtype in plain.dtypes.items() if dtype.name == "geometry"]
    if plain.columns.has_duplicates:
        raise InputError(
            f"The table has two columns named {plain.columns[plain.columns.duplicated()][0]!r}. Rename one."
        )
    columns = {name: _column(plain[name]) for name in plain.columns.drop(shapes)}
    if shapes and "nodes" not in columns:
        columns |= _coordinates(cast("gpd.GeoSeries", table.geometry))
    folder = tempfile.mkdtemp(prefix="waygraph-")
    weakref.finalize(table, shutil.rmtree, folder, ignore_errors=True)
    pyarrow.parquet.write_table(pa.table(columns), Path(folder, "table.parquet"))
    return Path(folder, "table.parquet")


def _column(values: "pd.Series[Any]") -> pa.Array:
    if values.dtype.kind == "m":
        values = values.dt.total_seconds()
    try:
        column = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError) as error:
        if values.map(pd.api.types.is_list_like).any():
            raise InputError(
                f"The lists in the column {values.name!r} mix types ({error}). Use one type."
            ) from error
        column = pa.array(values.astype("str"))  # ids that `read_csv` took partly for numbers
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def _coordinates(shapes: "gpd.GeoSeries") -> dict[str, pa.Array]:
    """Points as `longitude` and `latitude`; lines as a trace's `polyline` and as a trip's two ends."""
    import shapely

    if shapes.crs is None:
        raise InputError("The table's geometry has no coordinate system. Give it one with `set_crs`.")
    found, kinds = shapes.to_crs(4326).to_numpy(), set(shapes.geom_type.dropna())
    if kinds == {"Point"}:
        points = {"": np.where(shapely.is_empty(found), np.array(None), found)}
    elif kinds == {"LineString"}:
        points = {"start_": shapely.get_point(found, 0), "end_": shapely.get_point(found, -1)}
    else:
        listed = ", ".join(sorted(kinds)) or "nothing"
        raise InputError(f"The table's geometry holds {listed}. Give only points, or only lines.")
    columns = {
        f"{end}{axis}": pa.array(read(places), from_pandas=True)
        for end, places in points.items()
        for axis, read in (("longitude", shapely.get_x), ("latitude", shapely.get_y))
    }
    if kinds == {"LineString"}:
        pairs = pa.FixedSizeListArray.from_arrays(shapely.get_coordinates(found).ravel(), 2)
        columns["polyline"] = pa.LargeListArray.from_arrays(
            offsets_of(shapely.get_num_coordinates(found)), pairs
        )
    return columns
