"""Plain text: one row per line."""

import re
from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa

from hybridmt_ray.corpus.limits import batches
from hybridmt_ray.corpus.lines import read_lines
from hybridmt_ray.corpus.registry import Delivery, Format
from hybridmt_ray.corpus.request import Request
from hybridmt_ray.corpus.sources import Source

# Everything at which some program starts a new line.
_LINE_BREAK = re.compile(r"\r\n|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")


def read_sentences(source: Source, encoding: str | None) -> Iterator[str]:
    return (line.rstrip("\r") for line in read_lines(source, encoding))


def read(source: Source, request: Request) -> Iterator[pa.Table]:
    for lines in batches(read_sentences(source, request.encoding), len):
        yield pa.table({request.source_lang: pa.array(lines, pa.string())})


def write(delivery: Delivery, sink: BinaryIO) -> None:
    name = delivery.layout.result_names(delivery.layout.columns[0])["translation"]
    for part in delivery.parts:
        lines = (_LINE_BREAK.sub(" ", text or "") + "\n" for text in part[name].to_pylist())
        sink.write("".join(lines).encode())


FORMATS = [Format("plain text", ("txt", "text"), read, write, is_table=False)]
