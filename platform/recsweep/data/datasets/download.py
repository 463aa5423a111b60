"""Public data sets, fetched once from their publishers into the user's cache."""

import hashlib
import os
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

from platformdirs import user_cache_path

from recsweep.core.errors import InputError
from recsweep.files import write_atomically


class RemoteFile(NamedTuple):
    role: str
    """`log`, `catalogue`, or `beside` for a file that the log's layout finds next to it."""
    checksum: str
    """`md5:...`, `sha256:...` or `git:...` (a blob id), whichever is published."""
    url: str
    member: str | None = None


_GITHUB = "https://raw.githubusercontent.com"
_GOODBOOKS = f"{_GITHUB}/zygmuntz/goodbooks-10k/6dd165b555a7b47b2dd36743a425776e641ff50c"
_S3REC = f"{_GITHUB}/aHuiWang/CIKM2020-S3Rec/49a890dcb516c9ed3126564495234ea74d5cd566/data"
_COAT = f"{_GITHUB}/DongHande/AutoDebias/39101ad5a67194ef3828268102cf9b23487cb759/datasets/coat"
_RL4REC = f"{_GITHUB}/BetsyHJ/RL4Rec/f198f7dbcaba7b607f813b3a87d46613654edc6e/data"
_MOVIELENS = "https://files.grouplens.org/datasets/movielens"
_FILES = f"""\
goodbooks log git:bd19bb1ed6b9fb20f15c42e0af23e413aeaf1c04 {_GOODBOOKS}/to_read.csv
goodbooks catalogue sha256:4d21d0e0433128657c752e3a3d0405ac0ec11675d6c70c64cb0abf4ab1acb76a {_GOODBOOKS}/books.csv
ml-100k log md5:0e33842e24a9c977be4e0107933c0723 {_MOVIELENS}/ml-100k.zip ml-100k/u.data
ml-100k catalogue md5:0e33842e24a9c977be4e0107933c0723 {_MOVIELENS}/ml-100k.zip ml-100k/u.item
ml-1m log md5:c4d9eecfca2ab87c1945afe126590906 {_MOVIELENS}/ml-1m.zip ml-1m/ratings.dat
ml-1m catalogue md5:c4d9eecfca2ab87c1945afe126590906 {_MOVIELENS}/ml-1m.zip ml-1m/movies.dat
amazon-beauty log sha256:226cce9c3105299ca0db9615d7d3fb32b3175e90da43100ae352599f0f0107b8 {_S3REC}/Beauty.txt
amazon-beauty beside sha256:129e40f67486f6877eff0f5318cfa8530ee8ac23d8b0d1de04e1bb7a2ba0b2d4 {_S3REC}/Beauty_item2attributes.json
amazon-sports log sha256:2a095e0648872beb9982408958290f5d655db5be2911c3756b5446de9f0b8de2 {_S3REC}/Sports_and_Outdoors.txt
amazon-sports beside sha256:7fb10733ac4f1811384a52144cdefa7fcc7536fa80a7232c5da9bd789155c34b {_S3REC}/Sports_and_Outdoors_item2attributes.json
amazon-toys log sha256:176c680c688d497598c4a89a03b402c0fe78d795e5db335c2e78dd5f2d778a3f {_S3REC}/Toys_and_Games.txt
amazon-toys beside sha256:d371acd25101eedac04afc727626464b7acec770c4eda708705d51eb76eb1ad0 {_S3REC}/Toys_and_Games_item2attributes.json
lastfm log sha256:9ded486adb5b0fe9dc761950afa0a9a05e93ff018992e0c52bf11afec529f802 {_S3REC}/LastFM.txt
lastfm beside sha256:a4ccd678dc9ff6d43fe5073f491db5c9b02eb98dfa4f8c0382913a784be217ef {_S3REC}/LastFM_item2attributes.json
coat log sha256:a87bd9e7eaf3b89f976df3f25d4aa5d5d871be8a00b58947df9e6e015559bd37 {_COAT}/train.ascii
coat beside sha256:edea8217ec5606779b4d3bf819f7591dc63bcd5194d619e8048c2322d07630b1 {_COAT}/user_item_features/item_features.ascii
coat beside sha256:fee71820f155a3f43ab50858734a23102c8328cf9bd0e586ed5a7db2fb084223 {_RL4REC}/coat_pseudoGT_ratingM.ascii
"""  # noqa: E501
DATA_SETS: dict[str, list[RemoteFile]] = {}
for _line in _FILES.splitlines():
    DATA_SETS.setdefault(_line.split()[0], []).append(RemoteFile(*_line.split()[1:]))


def fetch_log(name: str) -> Path:
    """Return the path of the log `name`. A catalogue in the same archive is extracted too."""
    required = [file for file in DATA_SETS[name] if file.role != "catalogue" or file.member]
    return {file.role: fetch_file(file) for file in required}["log"]


def fetch_catalogue(name: str) -> Path | None:
    """Return the path of the catalogue of the data set `name`, or None if it has none."""
    files = DATA_SETS.get(name.split("=", 1)[-1], [])
    return next((fetch_file(file) for file in files if file.role == "catalogue"), None)


def fetch_file(remote: RemoteFile) -> Path:
    """Return the cached path of `remote`. A manually cached file has its checksum verified too."""
    cache = os.environ.get("RECSWEEP_CACHE") or user_cache_path("recsweep")
    path = Path(cache).expanduser() / remote.url.rpartition("/")[2]
    try:
        if not path.exists():
            _download_file(remote, path)
        elif not _matches_checksum(path.read_bytes(), remote):
            raise InputError(
                f"{path} differs from the publisher's file. Delete it to download that again, "
                "or give its path as the data to use it as it is."
            )
        if remote.member is None:
            return path
        with zipfile.ZipFile(path) as archive:
            content = archive.read(remote.member)
        member = path.parent / remote.member
        if not (member.exists() and member.read_bytes() == content):
            member.parent.mkdir(exist_ok=True)
            write_atomically(member, content)
    except OSError as error:
        raise InputError(
            f"Can't use the cache {path.parent} ({error.strerror}). "
            "Set RECSWEEP_CACHE to another directory."
        ) from None
    return member


def _matches_checksum(content: bytes, remote: RemoteFile) -> bool:
    algorithm, _, expected = remote.checksum.partition(":")
    if algorithm == "git":
        algorithm, content = "sha1", b"blob %d\0" % len(content) + content
    return hashlib.new(algorithm, content, usedforsecurity=False).hexdigest() == expected


def _download_file(remote: RemoteFile, path: Path) -> None:
    import pooch

    def download_and_verify(url: str, partial: str, _: Any) -> None:
        advice = f"Get it on another machine and put it at {path}"
        try:
            pooch.HTTPDownloader(progressbar=True, chunk_size=2**16)(url, partial, None)
        except OSError as error:
            raise InputError(f"Can't download {url} ({error}). {advice}") from None
        # Pooch can't check a git blob id.
        if not _matches_checksum(Path(partial).read_bytes(), remote):
            raise InputError(f"The download of {url} has the wrong checksum. {advice}")

    pooch.get_logger().setLevel("WARNING")
    pooch.retrieve(remote.url, None, path.name, path.parent, downloader=download_and_verify)
