import tarfile
from pathlib import Path

import pytest


@pytest.fixture
def unpack(tmp_path):
    def extract_archive(kind, name):
        """`name` is the format and the archive, as in `2/hybrid`."""
        version, stem = name.split("/")
        path = Path(__file__).parent / f"format-{version}" / kind / f"{stem}.tar.xz"
        with tarfile.open(path) as archive:
            archive.extractall(tmp_path, filter="data")
        return tmp_path

    return extract_archive
