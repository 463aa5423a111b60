from itertools import count

import pytest


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a new file, and give its path."""
    numbers = count()

    def save(content):
        path = tmp_path / f"file-{next(numbers)}.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save
