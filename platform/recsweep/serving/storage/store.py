"""A saved model's directory.

No file is ever changed. A writer adds files, replaces the manifest, and then deletes the files
that it no longer names. So a reader or a crash finds the old model or the new, and only writers
need a lock.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from recsweep.core.errors import InputError
from recsweep.files import PARTIAL_PREFIX, replace_atomically, write_atomically
from recsweep.serving.storage.manifest import NAME, Manifest, decode, encode, make_damage_error
from recsweep.serving.storage.parts import FILE_NAME, Part, make_file_name, read_part, write_part

LOCK = ".lock"
# What a killed writer leaves: our temporary files, and those of safetensors.
_TEMPORARY_FILE = re.compile(rf"{re.escape(PARTIAL_PREFIX)}\w+\.(json|safetensors)|\.tmp\w{{6}}")


class Store:
    """Reads and writes the saved model in `directory`, which need not exist yet."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory.expanduser().absolute()
        self._verified: set[str] = set()
        """The files whose checksums this process has verified."""
        self._cached: tuple[bytes, Manifest] | None = None

    def has_model(self) -> bool:
        """Return whether a model exists. If not, raise `InputError` unless one can be created."""
        with self._translate_errors("read"):
            if (self.directory / NAME).is_file():
                return True
            if self.directory.exists() and (
                self.directory.is_file() or any(self.directory.iterdir())
            ):
                raise InputError(
                    f"{self.directory} exists and is not a saved model, so it was left alone. "
                    "Name a new directory."
                )
        if self.directory.resolve() == Path.cwd() or self.directory.is_mount():
            raise InputError(
                f"A model needs a directory of its own: name one inside {self.directory}."
            )
        ancestor = next(path for path in self.directory.resolve().parents if path.exists())
        if not (ancestor.is_dir() and os.access(ancestor, os.W_OK)):
            raise InputError(
                f"Can't write the model: {ancestor} is not a directory that you may change."
            )
        return False

    def read_manifest(self) -> Manifest:
        """Return the current manifest, which is the same object until its file changes."""
        with self._translate_errors("read"):
            try:
                text = (self.directory / NAME).read_bytes()
            except (FileNotFoundError, NotADirectoryError):
                cause = (
                    f"it has no {NAME}" if self.directory.exists() else "there is no such directory"
                )
                raise InputError(
                    f"{self.directory} is not a saved model: {cause}. `recsweep fit` saves one."
                ) from None
        if self._cached is None or self._cached[0] != text:
            self._cached = text, decode(text, self.directory)
        return self._cached[1]

    def read(self, names: Collection[str] | None = None) -> tuple[Manifest, dict[str, Any]]:
        """Return one consistent version of all parts, or of `names` and those under `name/`."""
        while True:
            manifest = self.read_manifest()
            files = manifest.files
            selected = [name for name in files if not names or name.partition("/")[0] in names]
            try:
                return manifest, {name: self._read(files[name]) for name in selected}
            except InputError:
                if self.read_manifest() is manifest:
                    raise

    def read_unchecked(self, manifest: Manifest, name: str) -> bytes:
        """Return the bytes of the damaged part `name` of `manifest`, without a checksum test."""
        with self._translate_errors("read"), suppress(FileNotFoundError):
            return (self.directory / manifest.files[name]).read_bytes()
        return b""

    @contextmanager
    def lock_for_writing(self) -> Iterator[None]:
        """Hold the exclusive write lock while the block runs."""
        from filelock import FileLock

        self.read_manifest()  # Create no lock file in a directory that holds no model.
        lock = FileLock(self.directory / LOCK, mode=0o600)
        with self._translate_errors("write"), lock.acquire(poll_interval=0.005):
            yield

    @contextmanager
    def create_atomically(self) -> Iterator["Store"]:
        """Yield a temporary sibling store, renamed to `directory` if the block succeeds."""
        directory = self.directory.resolve()
        with self._translate_errors("write"):
            directory.parent.mkdir(parents=True, exist_ok=True)
            staging = Path(
                tempfile.mkdtemp(prefix=self._get_staging_prefix(), dir=directory.parent)
            )
            try:
                yield Store(staging)
                staging.replace(directory)
                _sync_directory(directory.parent)
            finally:
                shutil.rmtree(staging, ignore_errors=True)
            self.remove_stale_files()

    def commit(self, manifest: Manifest, parts: Mapping[str, Part]) -> Manifest:
        """Save `manifest`, with `parts` over the files that it names."""
        files = dict(manifest.files)
        try:
            for name, part in parts.items():
                files[name] = self._write(part)
            if parts:
                _sync_directory(self.directory)
            manifest = manifest.model_copy(update={"files": files})
            text = encode(manifest)
            write_atomically(self.directory / NAME, text, private=True)
            _sync_directory(self.directory)
            self._cached = text, manifest
        finally:
            if parts and (self.directory / NAME).exists():
                self.remove_stale_files()
        return manifest

    def remove_stale_files(self) -> None:
        """Delete old versions and what killed writers left, but none of the user's own files."""
        needed = set(self.read_manifest().files.values())
        directory = self.directory.resolve()
        for path in directory.iterdir():
            is_managed = FILE_NAME.fullmatch(path.name) or _TEMPORARY_FILE.fullmatch(path.name)
            if is_managed and path.name not in needed:
                path.unlink(missing_ok=True)
        for path in directory.parent.glob(f"{PARTIAL_PREFIX}*"):
            if re.fullmatch(rf"{re.escape(self._get_staging_prefix())}\w{{8}}", path.name):
                shutil.rmtree(path, ignore_errors=True)
        _sync_directory(directory)

    def _get_staging_prefix(self) -> str:
        return f"{PARTIAL_PREFIX}{self.directory.resolve().name[:50]}-"

    def _read(self, name: str) -> Part:
        with self._translate_errors("read"):
            try:
                part = read_part(self.directory / name)
            except FileNotFoundError:
                raise make_damage_error(self.directory, f"{name} is missing") from None
            except (SafetensorError, ValueError, TypeError) as error:
                raise make_damage_error(self.directory, f"{name} can't be read") from error
        if name not in self._verified and make_file_name(part) != name:
            raise make_damage_error(self.directory, f"{name} has changed since it was saved")
        self._verified.add(name)
        return part

    def _write(self, part: Part) -> str:
        name = make_file_name(part)
        if name not in self._verified or not (self.directory / name).exists():
            with replace_atomically(self.directory / name, private=True) as partial:
                write_part(part, partial)
                partial.chmod(0o600)
            self._verified.add(name)
        return name

    @contextmanager
    def _translate_errors(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (OSError, SafetensorError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"Can't {verb} the model in {self.directory}: {cause}.") from error


def _sync_directory(directory: Path) -> None:
    """Make the directory's renames and deletions durable against power loss."""
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
