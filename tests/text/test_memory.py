from hybridmt_ray.text.memory import Memory


def test_any_spelling_matches_and_nothing_else():
    memory = Memory([("Khoá  cửa 1", "鍵1"), ("Mở\nĐóng", "開\n閉")], "vi")
    assert memory.get(" Khóa cửa １\n") == " 鍵1\n"
    assert memory.get("Mở\r\nĐóng") == "開\n閉"
    assert [memory.get(text) for text in ("khóa cửa 1", "Khóa cửa 2", "Mở Đóng")] == [None] * 3


def test_the_later_entry_wins_unless_it_is_empty():
    memory = Memory([("a", "old"), ("a", "new"), ("a", " "), ("", "nothing")], "en")
    assert (memory.get("a"), memory.get("")) == ("new", None)
