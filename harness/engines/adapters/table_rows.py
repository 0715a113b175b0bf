"""The rows in a table's files, for an engine that must be given a copy."""

import base64
from collections.abc import Iterator
from pathlib import Path

import pyarrow
from adapter import Json
from pyarrow import types

#: Few databases have unsigned integers.
SIGNED = {
    pyarrow.uint8(): pyarrow.int16(),
    pyarrow.uint16(): pyarrow.int32(),
    pyarrow.uint32(): pyarrow.int64(),
    pyarrow.uint64(): pyarrow.decimal128(20, 0),
}


def read_rows(table: Json, arrow_schema: str) -> pyarrow.RecordBatchReader:
    """Takes the two keys of the protocol's `load`."""
    # Only one process of a run needs it, and it is slow to import.
    from pyarrow import dataset

    declared = pyarrow.ipc.open_stream(base64.b64decode(arrow_schema)).schema
    schema = pyarrow.schema([field.with_type(plain(field.type)) for field in declared])
    # pyarrow cannot parse every type in a folder's name, but it can cast a text to it.
    keys = pyarrow.schema([(key["name"], pyarrow.string()) for key in table["partition_keys"]])
    stored = [field for field in schema if field.name not in keys.names]
    # In nanoseconds, the timestamps of Hive and Impala would overflow after the year 2262.
    parquet = dataset.ParquetFileFormat(coerce_int96_timestamp_unit="us")
    files = dataset.dataset(
        list(data_files(Path(table["location"]))),
        pyarrow.schema([*stored, *keys]),
        format=parquet if table["format"] == "parquet" else table["format"],
        partitioning=dataset.partitioning(keys, flavor="hive"),
        partition_base_dir=table["location"],
    )
    columns = {field.name: dataset.field(field.name).cast(field.type) for field in schema}
    # A database takes rows more slowly than they are read, so reading far ahead would only fill the memory.
    return files.scanner(columns=columns, batch_size=32_768, batch_readahead=1, fragment_readahead=1).to_reader()


def data_files(path: Path) -> Iterator[str]:
    """pyarrow's own listing would pass over the folders of a key such as `_day`."""
    if not path.is_dir():
        yield str(path)
        return
    for entry in sorted(path.iterdir()):
        is_partition = entry.is_dir() and "=" in entry.name
        if not entry.name.startswith(".") and (is_partition or not entry.name.startswith("_")):
            yield from data_files(entry)


def plain(kind: pyarrow.DataType) -> pyarrow.DataType:
    """The type that holds the same values, and that drivers are most likely to take."""
    if types.is_dictionary(kind):
        return plain(kind.value_type)
    if types.is_string_view(kind) or types.is_large_string(kind):
        return pyarrow.string()
    if types.is_binary_view(kind) or types.is_large_binary(kind) or types.is_fixed_size_binary(kind):
        return pyarrow.binary()
    if types.is_decimal(kind) and kind.bit_width < 128:
        return pyarrow.decimal128(kind.precision, kind.scale)
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return pyarrow.list_(plain(kind.value_type))
    return SIGNED.get(kind, kind)
