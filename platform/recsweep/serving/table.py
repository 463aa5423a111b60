"""The result table of a request. Only `to_frame` needs pandas, which is slow to import."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from recsweep.core.histories import Array

if TYPE_CHECKING:
    import pandas as pd


class CodedColumn(NamedTuple):
    """The column `values[codes]`: a title is held once, however many lists it is on."""

    values: Sequence[str | None]
    codes: Array


@dataclass(frozen=True)
class ListTable:
    """A table of listed items, with notices for the user."""

    columns: dict[str, Array | CodedColumn]
    notices: list[str]

    def __len__(self) -> int:
        return len(self.columns["rank"])

    def count_popular(self) -> int:
        """Return the number of rows whose `source` is `popular`."""
        values, codes = self.columns["source"]
        return int(np.count_nonzero(codes == values.index("popular")))

    def to_records(self) -> list[dict[str, Any]]:
        """Return a dictionary for each row."""
        cells = [
            [column.values[code] for code in column.codes.tolist()]
            if isinstance(column, CodedColumn)
            else [None if number != number else number for number in column.tolist()]
            for column in self.columns.values()
        ]
        return [dict(zip(self.columns, row, strict=True)) for row in zip(*cells, strict=True)]

    def to_frame(self) -> "pd.DataFrame":
        """Return the table as a DataFrame."""
        import pandas as pd
        import pyarrow as pa

        text: Any = pd.StringDtype("pyarrow", np.nan)
        columns = {
            name: pd.array(pa.array(column.values, pa.large_string()).take(column.codes), text)
            if isinstance(column, CodedColumn)
            else column
            for name, column in self.columns.items()
        }
        return pd.DataFrame(columns, copy=False)
