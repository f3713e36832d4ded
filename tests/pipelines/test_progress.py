from hybridmt_ray.pipelines import progress
from hybridmt_ray.pipelines.progress import Progress


def test_the_rate_leaves_out_resumed_rows_and_then_start_up(monkeypatch):
    clock = iter([0, 10, 12, 30])
    monkeypatch.setattr(progress, "monotonic", lambda: next(clock))
    shown = Progress(10_000, done=2000)
    assert str(shown) == "2,000 of 10,000 rows (20%), waiting for the first shard"
    shown.advance(1000)
    assert str(shown) == "3,000 of 10,000 rows (30%), 100 rows/s, 0:01:10 left"
    shown.advance(1000)
    shown.advance(3000)
    assert str(shown) == "7,000 of 10,000 rows (70%), 200 rows/s, 0:00:15 left"


def test_a_log_gets_plain_lines(capsys):
    with Progress(4) as shown:
        shown.advance(4)
    assert capsys.readouterr().err.splitlines()[-1].startswith("4 of 4 rows (100%), ")
