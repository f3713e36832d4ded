"""Find the stretch of text that a decoder repeated again and again."""

from hybridmt_ray.text.languages import LETTER

REPEATS = 3


def find_loop(text: str, spaced: bool) -> tuple[int, int, int] | None:
    """Give the start, period and end of words written three times running, if there are any.

    A loop is at least 12 characters long, or 6 in a script without spaces. So a probe every few
    characters must fall inside it, and only the probes that come again need a closer look.
    """
    width, step, shortest = (5, 4, 12) if spaced else (3, 2, 6)
    text += " "
    find = text.find
    for start in range(0, len(text) - shortest + step, step):
        again = find(text[start : start + width], start + 1)
        if again < 0 or not text.startswith(text[start:again], again):
            continue
        period, first, end = again - start, start, again
        while first and text[first - 1] == text[first - 1 + period]:
            first -= 1
        while end < len(text) and text[end] == text[end - period]:
            end += 1
        if end - first >= max(shortest, REPEATS * period) and LETTER.search(text, start, again):
            return first, period, end
    return None


def remove_loops(text: str, spaced: bool) -> str:
    """Leave one round of each loop."""
    while loop := find_loop(text, spaced):
        start, period, end = loop
        text = text[:start] + text[start + ((end - start) // period - 1) * period :]
    return text
