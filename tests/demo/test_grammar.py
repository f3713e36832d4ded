import re

from hybridmt_ray.demo.grammar import generate

NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:[abc](?!m))?")


def test_a_seed_fixes_the_corpus():
    assert generate(300, seed=1)[:100] == generate(100, seed=1) != generate(100, seed=2)


def test_pairs_are_distinct_and_carry_the_same_numbers_often_reordered():
    pairs = generate(3000, seed=0)
    assert len({vi for vi, _ in pairs}) == len({ja for _, ja in pairs}) == 3000
    reordered = 0
    for vi, ja in pairs:
        assert vi[0].isupper() and vi.endswith(".") and ja.endswith("。") and " " not in ja
        ours, theirs = (
            [number.replace(",", ".") for number in NUMBER.findall(vi)],
            NUMBER.findall(ja),
        )
        assert sorted(ours) == sorted(theirs)
        reordered += ours != theirs
    assert reordered > len(pairs) / 20
