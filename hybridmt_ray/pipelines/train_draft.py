"""A system in the making: finished stages outlast a crash, and SYSTEM appears only whole."""

import json
import logging
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hybridmt_ray import storage
from hybridmt_ray.errors import UserError
from hybridmt_ray.manifest import FILE_NAME
from hybridmt_ray.pipelines.claim import Check, claim
from hybridmt_ray.pipelines.stopped import RunStopped

logger = logging.getLogger(__name__)

STAGES = ("nmt", "smt", "examples")


@dataclass(frozen=True)
class Draft:
    """``folder`` is the system so far, on this machine. ``home`` is beside the output and lasts."""

    output: str
    home: str
    folder: Path
    check_claim: Check

    def stage(self, name: str, fingerprint: str, build: Callable[[Path], Any]) -> Any:
        """Fill the subfolder ``name`` and give ``build``'s summary, unless that was done before."""
        marker, kept = (
            storage.join(self.home, f"{name}.json"),
            storage.join(self.home, "system", name),
        )
        folder = self.folder / name
        if storage.exists(marker) and (done := storage.read_json(marker))["inputs"] == fingerprint:
            logger.info("%s: kept from the interrupted run", name)
            if storage.is_remote(kept):
                shutil.copytree(storage.fetch_folder(kept), folder)
            return done["summary"]
        logger.info("%s: started", name)
        storage.remove(marker)
        storage.remove(kept)
        started = time.monotonic()
        summary = {"result": build(folder), "seconds": round(time.monotonic() - started, 1)}
        self.check_claim()
        if storage.is_remote(kept):
            storage.upload_folder(folder, kept)
        storage.write_json(marker, {"inputs": fingerprint, "summary": summary})
        logger.info("%s: done in %.0f s", name, summary["seconds"])
        return json.loads(json.dumps(summary))

    def keep_only(self, names: list[str]) -> None:
        """Drop what an earlier attempt with other engines left behind."""
        for folder in self.folder.iterdir():
            if folder.name not in names:
                storage.remove(storage.join(self.home, f"{folder.name}.json"))
                storage.remove(folder)

    def publish(self) -> None:
        """Move the sealed system into place. In a store, its manifest arrives last."""
        self.check_claim()
        refuse_existing(self.output)
        if storage.is_remote(self.output):
            storage.upload_folder(self.folder, self.output, last=FILE_NAME)
        else:
            self.folder.replace(self.output)


def refuse_existing(output: str) -> None:
    """An empty folder may be filled, and so may an upload of ours that was cut short."""
    if storage.is_remote(output) and storage.exists(storage.join(_home(output), "examples.json")):
        taken = storage.exists(storage.join(output, FILE_NAME))
    elif storage.is_remote(output) or not storage.is_folder(output):
        taken = storage.describe(output).is_file or bool(storage.list_files(output))
    else:
        taken = any(Path(output).iterdir())
    if taken:
        raise UserError(f"{output} already exists. Choose another --output, or remove it first.")


@contextmanager
def open_draft(output: str) -> Iterator[Draft]:
    """Start a draft, or take up the one that an interrupted run left."""
    home = _home(output)
    with ExitStack() as stack:
        try:
            check = stack.enter_context(claim(home, output))
        except OSError as error:
            raise UserError(
                f"{home}: {error.strerror or error}. Choose another --output."
            ) from None
        if storage.is_remote(output):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hybridmt-")))
        else:
            folder = Path(home, "system")
            folder.mkdir(exist_ok=True)
        try:
            yield Draft(output, home, folder, check)
        except UserError as error:
            if not isinstance(error, RunStopped) and not _holds_work(home):
                stack.close()
                storage.remove(home)
            raise
    storage.remove(home)


def _holds_work(home: str) -> bool:
    names = (*(f"{stage}.json" for stage in STAGES), "checkpoints")
    return any(storage.exists(storage.join(home, name)) for name in names)


def _home(output: str) -> str:
    return f"{output}.partial"
