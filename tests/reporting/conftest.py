import pytest
from synthetic_sweeps import DATA, make_baseline, make_entry, make_full_sweep, make_sweep

from recsweep.reporting.api import write_report


@pytest.fixture(scope="session")
def full_report(tmp_path_factory):
    return write_report(make_full_sweep(), tmp_path_factory.mktemp("full"))


@pytest.fixture(scope="session")
def awkward():
    """Names that mean something to HTML, LaTeX, a spreadsheet, Matplotlib or a file system."""
    return [
        "<script>document.title='ran'</script><img src=x>",
        r"[1] \input{x} 50% & #1 _a^b ~ $\frac$ } Zoë",
        "=1+1",
        '*../../"up"\n\nnext -- \x07',
    ]


@pytest.fixture(scope="session")
def awkward_report(tmp_path_factory, awkward):
    markup, latex, formula, path = awkward
    run = {"curves": {latex: [(0, 1.0)]}, "stages": {markup: 1.0}, "notes": [markup]}
    data = {"data": f"{DATA} {markup} {latex}"}
    sweep = make_sweep(
        make_baseline(latex, 0.2, 0.2, **data),
        make_entry(markup, 0.3, 0.3, run=run, **data),
        make_entry(formula, 0.1, 0.1, failed=[1], error=markup, **data),
        *(make_entry(path, 0.1, 0.1, swept={latex: value}, **data) for value in awkward[:2]),
        name=markup,
        config={markup: latex},
    )
    return write_report(sweep, tmp_path_factory.mktemp("awkward"))
