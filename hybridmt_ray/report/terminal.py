"""The paper's three tables, for the terminal."""

from collections.abc import Iterator

from rich.table import Column, Table

from hybridmt_ray.report.evaluation import LABELS, Evaluation

SHOWN_BONUSES = (-0.2, -0.1, 0.0, 0.1, 0.2, 0.3, 0.4)


def tables(evaluation: Evaluation) -> Iterator[Table]:
    """The engines, oracle and hybrid; the round trips; the bonus sweep."""
    way = f"{evaluation.source_lang} to {evaluation.target_lang}"
    against = f"p against {LABELS[evaluation.better_engine]}"
    table = _table(f"{way}, {len(evaluation.sentences):,} sentences", "", "BLEU", "chrF", against)
    for name, label in LABELS.items():
        if output := evaluation.outputs.get(name):
            p_value = "" if output.bleu.p_value is None else f"{output.bleu.p_value:.3f}"
            table.add_row(label, f"{output.bleu.value:.2f}", f"{output.chrf.value:.2f}", p_value)
    yield table
    if evaluation.round_trip_bleu:
        table = _table("Round trips", "", "BLEU against the source")
        for name, bleu in evaluation.round_trip_bleu.items():
            table.add_row(LABELS[name], f"{bleu:.2f}")
        yield table
    if evaluation.bonus_sweep:
        table = _table("Round-trip rule", "Bonus", "BLEU")
        for bonus, bleu in evaluation.bonus_sweep:
            if bonus == evaluation.bonus or bonus in SHOWN_BONUSES:
                note = " (tuned on dev)" * (bonus == evaluation.bonus)
                table.add_row(f"{bonus:+.2f}{note}", f"{bleu:.2f}")
        yield table


def _table(title: str, first: str, *figures: str) -> Table:
    columns = (Column(name, justify="right") for name in figures)
    return Table(first, *columns, title=title, title_justify="left")
