from reconciler.control.recent import Recent


def test_a_key_is_news_once_a_period():
    recent = Recent(seconds=10)
    assert [recent.is_news("a", now) for now in (0, 9.9, 10, 11)] == [True, False, True, False]


def test_past_its_capacity_the_oldest_key_is_forgotten():
    recent = Recent(seconds=10, capacity=2)
    for key in "abc":
        recent.is_news(key, 0)
    assert [recent.has(key, 0) for key in "abc"] == [False, True, True]
