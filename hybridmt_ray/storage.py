"""Files by location: a local path, or an ``s3://`` or ``gs://`` address.

Object stores are set up through their usual environment variables, so a location never holds a
secret and is safe to print.
"""

import hashlib
import json
import os
import shutil
import tempfile
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from filelock import FileLock
from pyarrow import fs

from hybridmt_ray.errors import UserError

Location = str | os.PathLike[str]

TEMPORARY_SUFFIX = ".unfinished"
STORE_ATTEMPTS = 6
_DOWNLOAD_BYTES = 16 << 20


class StoredFile(NamedTuple):
    """One entry of a listing. ``name`` is relative to the folder listed."""

    name: str
    size: int
    modified_ns: int


def is_remote(location: Location) -> bool:
    return "://" in str(location)


def absolute(location: Location) -> str:
    """The same place, named so that another process or working directory finds it."""
    if is_remote(location):
        return str(location).rstrip("/")
    return os.path.abspath(os.path.expanduser(location))


def join(location: Location, *names: str) -> str:
    return "/".join([str(location).rstrip("/"), *names])


def resolve(location: Location) -> tuple[fs.FileSystem, str]:
    """The pyarrow filesystem that holds a location, and the path inside it."""
    if not is_remote(location):
        return fs.LocalFileSystem(), absolute(location)
    scheme, path = absolute(location).split("://", 1)
    bucket = path.split("/", 1)[0]
    if "?" in path or "@" in bucket or ":" in bucket:
        raise UserError(
            f"An {scheme}:// address must be just BUCKET/PATH. Put keys, region and endpoint in "
            "the environment (AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION, "
            "AWS_ENDPOINT_URL)."
        )
    if scheme == "s3":
        return _s3(bucket, s3_endpoint(), s3_region(), os.getenv("AWS_ACCESS_KEY_ID")), path
    if scheme == "gs":
        return _gcs(), path
    raise UserError(f"{location}: {scheme}:// is not supported. Use a path, s3:// or gs://.")


def s3_endpoint() -> str | None:
    return os.getenv("AWS_ENDPOINT_URL_S3") or os.getenv("AWS_ENDPOINT_URL")


def s3_region() -> str | None:
    return os.getenv("AWS_REGION") or os.getenv("AWS_DEFAULT_REGION")


@cache
def _s3(bucket: str, endpoint: str | None, region: str | None, _key: str | None) -> fs.FileSystem:
    """The SDK reads the key itself; it is an argument so that a new one gets a new client."""
    return fs.S3FileSystem(
        endpoint_override=endpoint,
        region=(region or "us-east-1") if endpoint else fs.resolve_s3_region(bucket),
        connect_timeout=10,
        request_timeout=60,
        allow_delayed_open=True,  # A small file is then one request, not three.
        retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=STORE_ATTEMPTS),
    )


@cache
def _gcs() -> fs.FileSystem:
    return fs.GcsFileSystem(retry_time_limit=timedelta(minutes=1))


def describe(location: Location) -> fs.FileInfo:
    filesystem, path = resolve(location)
    return filesystem.get_file_info(path)


def exists(location: Location) -> bool:
    return describe(location).type != fs.FileType.NotFound


def is_folder(location: Location) -> bool:
    return describe(location).type == fs.FileType.Directory


def list_files(folder: Location, *, recursive: bool = True) -> list[StoredFile]:
    """The files under a folder, sorted by name. A missing folder is empty."""
    filesystem, path = resolve(folder)
    found = filesystem.get_file_info(
        fs.FileSelector(path, recursive=recursive, allow_not_found=True)
    )
    return sorted(
        StoredFile(entry.path[len(path) :].lstrip("/"), entry.size, entry.mtime_ns or 0)
        for entry in found
        if entry.is_file
    )


def read_bytes(location: Location) -> bytes:
    filesystem, path = resolve(location)
    with filesystem.open_input_file(path) as stream:
        return stream.read()


def read_json(location: Location) -> Any:
    return json.loads(read_bytes(location))


@contextmanager
def atomic_path(location: Location) -> Iterator[Path]:
    """Yield a local file name to write to. It becomes ``location`` only if the block succeeds."""
    _, path = resolve(location)
    if is_remote(location):
        # Closing an upload stream publishes it even after an error, so upload only whole files.
        with tempfile.TemporaryDirectory(prefix="hybridmt-") as scratch:
            draft = Path(scratch, Path(path).name)
            yield draft
            _upload(draft, location)
        return
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f"{_draft_prefix(path)}{uuid.uuid4().hex}{TEMPORARY_SUFFIX}")
    try:
        yield draft
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(folder: Location, *, of: Location | None = None) -> None:
    """Delete what killed writers left in a folder: all of it, or the drafts of one file."""
    if not is_remote(folder):
        prefix = _draft_prefix(of) if of else "_"
        for draft in Path(folder).glob(f"{prefix}*{TEMPORARY_SUFFIX}"):
            draft.unlink(missing_ok=True)


def _draft_prefix(location: Location) -> str:
    return f"_{zlib.crc32(os.fsencode(Path(location).name)):08x}-"


def write_bytes(location: Location, content: bytes) -> None:
    """Write a whole file or nothing."""
    with atomic_path(location) as draft:
        draft.write_bytes(content)


def write_json(location: Location, value: Any) -> None:
    write_bytes(location, (json.dumps(value, ensure_ascii=False, indent=1) + "\n").encode())


def remove(location: Location) -> None:
    """Delete a file, or a folder with all it holds. A missing one is no error."""
    filesystem, path = resolve(location)
    with suppress(FileNotFoundError):
        if is_folder(location):
            filesystem.delete_dir(path)
        else:
            filesystem.delete_file(path)


def upload_folder(folder: Location, location: Location, *, last: str | None = None) -> None:
    """Copy a local folder. The file named ``last`` goes last, and so can mark the copy whole."""
    for file in sorted(list_files(folder), key=lambda file: file.name == last):
        if is_remote(location):
            _upload(join(folder, file.name), join(location, file.name))
        else:
            with atomic_path(join(location, file.name)) as draft:
                shutil.copyfile(join(absolute(folder), file.name), draft)


def fetch_folder(location: Location) -> Path:
    """A local folder with the location's files, downloaded once per machine and version."""
    if not is_remote(location):
        return Path(absolute(location))
    files = list_files(location)
    if not files:
        raise UserError(f"{location} does not exist or is empty. Check the address.")
    version = hashlib.sha256(repr((s3_endpoint(), absolute(location), files)).encode()).hexdigest()
    downloads = Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache", "hybridmt")
    downloads.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = downloads / version[:24]
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            draft = folder.with_suffix(TEMPORARY_SUFFIX)
            for file in files:
                if ".." in Path(file.name).parts:
                    raise UserError(f"{location} holds {file.name}, which leads outside it.")
                (draft / file.name).parent.mkdir(parents=True, exist_ok=True)
                _download(join(location, file.name), draft / file.name)
            draft.rename(folder)
    return folder


def _upload(file: Location, location: Location) -> None:
    """In one write, since closing the stream publishes whatever it was given.

    ``fs.copy_files`` will not do: it ignores an error in closing, where most of the upload happens.
    """
    filesystem, path = resolve(location)
    with pa.memory_map(absolute(file)) as mapped:
        content = mapped.read_buffer()
        with filesystem.open_output_stream(path, compression=None) as stream:
            stream.write(content)


def _download(location: Location, file: Path) -> None:
    filesystem, path = resolve(location)
    with filesystem.open_input_stream(path, compression=None) as stream, file.open("wb") as copy:
        shutil.copyfileobj(stream, copy, _DOWNLOAD_BYTES)
