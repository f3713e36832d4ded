"""Decoding a file into lines, with a message that names the line when it cannot be done."""

import codecs
from collections.abc import Iterator

from hybridmt_ray.corpus.limits import MAX_RECORD_CHARACTERS
from hybridmt_ray.corpus.sources import READ_BYTES, Source
from hybridmt_ray.errors import UserError


def read_lines(source: Source, encoding: str | None) -> Iterator[str]:
    """Each line without its LF, but with the CR of a CRLF.

    A lone CR ends lines only in a file that has no LF. Elsewhere it is a stray character, like
    U+2028, and to break there would shift one side of a corpus against the other.
    """
    count, rest, line_end = 0, "", ""
    try:
        for text in _decode(source, encoding or "utf-8"):
            rest += text
            line_end = line_end or next((end for end in "\n\r" if end in rest), "")
            *lines, rest = rest.split(line_end or "\n")
            if len(lines[0] if lines else rest) > MAX_RECORD_CHARACTERS:
                raise UserError(
                    f"{source.location}, line {count + 1}: longer than the limit of "
                    f"{MAX_RECORD_CHARACTERS:,} characters. Split it into several lines."
                )
            count += len(lines)
            yield from lines
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            before = error.object[: error.start].decode(error.encoding, "replace")
            count += before.count(line_end or "\n")
        problem = (
            f"not valid {encoding}. --encoding applies to every text file of the command: give "
            "their one encoding, or save them all as UTF-8."
            if encoding
            else "not valid UTF-8. Give the encoding with --encoding (such as cp932, cp1258 or "
            "utf-16), or save it as UTF-8."
        )
        raise UserError(f"{source.location}, line {count + 1}: {problem}") from None
    if rest:
        yield rest


def _decode(source: Source, encoding: str) -> Iterator[str]:
    try:
        "".encode(encoding)
    except LookupError:
        raise UserError(
            f"--encoding {encoding}: no such encoding. Use a name such as cp932, cp1258 or utf-16."
        ) from None
    decoder = codecs.getincrementaldecoder(encoding)()
    with source.open() as stream:
        yield decoder.decode(stream.read(READ_BYTES)).removeprefix("\ufeff")
        while chunk := stream.read(READ_BYTES):
            yield decoder.decode(chunk)
        yield decoder.decode(b"", final=True)
