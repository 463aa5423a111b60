"""What blend's hand-written gradient saves `evaluate chrl-plus`, against two autograd versions."""

import numpy as np
import torch
from measure import find_data, make_parser, measure_time, print_table

import recsweep
from recsweep.algos.baselines.blend import model, sums
from recsweep.algos.sparse.tables import to_matrix


def sum_by_scatter(weights, histories, table, candidates):
    """Add each entry's row of the table to its history's row of the whole catalogue."""
    rows = to_matrix(table)[histories.items]
    lengths = np.diff(rows.indptr)
    cells = torch.from_numpy(np.repeat(histories.rows * histories.n_items, lengths) + rows.indices)
    terms = weights.repeat_interleave(torch.from_numpy(lengths)) * torch.from_numpy(rows.data)
    totals = torch.zeros(len(histories) * histories.n_items).index_add(0, cells, terms)
    return totals.view(len(histories), -1).gather(1, torch.from_numpy(candidates))


def sum_by_lookup(weights, histories, table, candidates, dense={}):  # noqa: B006
    """Read the candidates' cells from a dense copy of the table, which takes items² memory."""
    if id(table) not in dense:
        dense[id(table)] = table, torch.from_numpy(to_matrix(table).toarray())
    matrix, lengths = dense[id(table)][1], histories.lengths.tolist()
    items = torch.from_numpy(histories.items).long().split(lengths)
    parts = zip(weights.split(lengths), items, torch.from_numpy(candidates), strict=True)
    return torch.stack([w @ matrix[rows[:, None], columns] for w, rows, columns in parts])


def main():
    arguments = make_parser(__doc__)
    arguments.add_argument("--name", default="ml-1m", help="the data set")
    options = arguments.parse_args()
    data, rows = recsweep.load_data(find_data(options.data, options.name)), []
    recsweep.evaluate("chrl-plus", "demo", settings={"agent_epochs": 1})  # loads the kernels
    for method in (sums.sum_table_rows, sum_by_scatter, sum_by_lookup):
        model.sum_table_rows = method
        with measure_time() as cost:
            scores = recsweep.evaluate("chrl-plus", data, part="validation")
        rows.append({"way": method.__name__, "CPU seconds": cost.cpu, "NDCG@10": scores.value[0]})
    print_table(rows, f"Fitting and scoring chrl-plus on {options.name}")


if __name__ == "__main__":
    main()
