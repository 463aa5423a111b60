"""The item features from a catalogue, as passed to models."""

from dataclasses import dataclass
from typing import Self

from recsweep.core.arrays import Array

LIST_SEPARATOR = "; "


@dataclass(frozen=True, eq=False)
class ItemFeatures:
    """Row `i` describes item `i`. It holds nothing about loans or readers, and no ids.

    In a fit, the items of the training data come first. The others are new: nobody has had them,
    as far as the model can know, and their order says nothing.
    """

    columns: dict[str, Array]
    """For each column, an object array of text. An empty cell is '', and a list such as subjects
    is joined by `LIST_SEPARATOR`."""
    public: Array
    """A mask of the items that the catalogue lists whether or not anybody borrowed them."""

    def __len__(self) -> int:
        return len(self.public)

    def take(self, rows: Array) -> Self:
        """Return the features of some of the items.

        Args:
            rows: Their numbers, in the requested order.
        """
        columns = {name: cells[rows] for name, cells in self.columns.items()}
        return type(self)(columns, self.public[rows])
