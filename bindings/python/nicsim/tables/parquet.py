"""Reads Parquet within the limits of a table, which a small file may unpack far beyond."""

import io
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nicsim._core import InputError
from nicsim.files.inputs import require_count, require_size
from nicsim.tables.delimited import MAX_CELLS, require_shape

MAX_UNPACKED_BYTES = 512 * 2**20


def read_frame(data: bytes, source: str) -> pd.DataFrame:
    """Whole numbers stay whole in a column with gaps."""
    try:
        file = pq.ParquetFile(io.BytesIO(data))
        _check_size(data, file.metadata, source)
        frame: pd.DataFrame = file.read().to_pandas(integer_object_nulls=True)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{source}: is not a readable Parquet file: {error}") from None
    return frame


def _check_size(data: bytes, metadata: Any, source: str) -> None:
    require_shape(metadata.num_rows, metadata.num_columns, source)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    require_count(sum(chunk.num_values for chunk in chunks), MAX_CELLS, "cells", source)
    unpacked = f"{source}, unpacked"
    size = sum(chunk.total_uncompressed_size for chunk in chunks)
    require_size(size, MAX_UNPACKED_BYTES, unpacked)

    # A text is stored once however many rows repeat it, so it is measured in that form first.
    texts = list({chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"})
    table = pq.ParquetFile(io.BytesIO(data), read_dictionary=texts).read(texts)
    size = sum(_text_bytes(array) for column in table.columns for array in column.chunks)
    require_size(size, MAX_UNPACKED_BYTES, unpacked)


def _text_bytes(array: Any) -> int:
    if isinstance(array, pa.DictionaryArray):
        return int(pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0)
    if isinstance(array, pa.StructArray):
        return sum(map(_text_bytes, array.flatten()))
    return _text_bytes(array.values) if pa.types.is_nested(array.type) else int(array.nbytes)
