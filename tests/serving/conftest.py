import pytest
from checkerboard import make_checkerboard

import recsweep


@pytest.fixture(scope="session")
def board():
    return make_checkerboard()


@pytest.fixture
def saved(board, tmp_path):
    return recsweep.fit("ease", board, out=tmp_path / "model", settings={"regularization": 5})
