from perdure.core.resolve import drop_idle, new_cache


def test_the_cache_drops_only_what_went_unused_for_a_whole_round():
    cache = new_cache()
    cache.update(idle=("a", 3), used=("b", 3))
    drop_idle(cache)
    assert "idle" in cache and cache.get("used") == ("b", 3)
    cache["new"] = "c", 3
    drop_idle(cache)
    assert [key in cache for key in ("idle", "used", "new")] == [False, True, True]
