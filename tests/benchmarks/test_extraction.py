"""The race of extraction on the device, rehearsed at a small size."""

import pytest

from benchmarks.extraction import on_device


@pytest.mark.extended
def test_the_race_gives_each_side_its_time_and_its_ratio():
    ours, theirs = on_device(1, small=True)
    assert list(ours) == ["contender", "microseconds_each", "ratio"]
    assert (ours["contender"], ours["ratio"]) == ("jaxts", 1)
    assert theirs["ratio"] == pytest.approx(theirs["microseconds_each"] / ours["microseconds_each"])
