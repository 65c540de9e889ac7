"""Tables in and out: a row is a configuration, and a column is a dotted key."""

from nicsim.tables.reader import Row, Table, TableLike, read_table

__all__ = ["Row", "Table", "TableLike", "read_table"]
