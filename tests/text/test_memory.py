from hybridmt_ray.text.memory import Memory
from hybridmt_ray.text.prepare import Preparer


def test_any_spelling_matches_and_nothing_else():
    memory = Memory([("Khoá  cửa 1", "鍵1"), ("Mở\nĐóng", "開\n閉")], "vi")
    assert memory.get(" Khóa cửa １\n") == " 鍵1\n"
    assert memory.get("Mở\r\nĐóng") == "開\n閉"
    assert [memory.get(text) for text in ("khóa cửa 1", "Khóa cửa 2", "Mở Đóng")] == [None] * 3


def test_the_later_entry_wins_unless_it_is_empty():
    memory = Memory([("a", "old"), ("a", "new"), ("a", " "), ("", "nothing")], "en")
    assert (memory.get("a"), memory.get("")) == ("new", None)


def test_an_entry_with_codes_matches_with_and_without_them():
    memory = Memory([("<g1>van</g1> đỏ", "赤い<g1>弁</g1>")], "vi")
    assert (memory.get("<g1>van</g1> đỏ"), memory.get("van đỏ")) == ("赤い<g1>弁</g1>", "赤い弁")


def test_a_sentence_inside_a_row_is_reused_whatever_its_length_and_spans():
    claim = "A film of 0.25 mm; " * 30 + "and a lid."
    memory = Memory([(claim, "Anspruch.")], "en")
    preparer = Preparer("en", "de", frozenset(map(chr, range(127))), memory=memory)
    layout = preparer.prepare(f"[0001] Turn pin 7. {claim} Stop pin 8.")
    assert layout.remembered
    assert layout.assemble(["Dreh 7.", "Halt 8."]) == "[0001] Dreh 7. Anspruch. Halt 8."
    assert not preparer.prepare("Turn pin 7.").remembered
