import threading

import pytest

from mitlp_opt.core.control import GRACE_SECONDS, Control, InnerControl, Stopped


class Manual(Control):
    """Its clock moves only when a test moves it."""

    seconds = 1.0


def test_the_search_ends_sooner_by_what_is_reserved():
    control = Manual(20)
    InnerControl(control).reserve("assignment", 9)
    control.reserve("assignment", 4)
    control.reserve("scoring", 2)
    assert control.remaining == 13
    control.seconds = 14
    with pytest.raises(Stopped):
        control.check()
    assert InnerControl(control).finishing("assignment").remaining == 4


def test_the_finish_outlasts_a_stop_by_its_grace():
    control = Manual(stop=threading.Event())
    finish = control.finishing("assignment")
    control.stop.set()
    assert list(finish.map(abs, [-1, -2])) == [1, 2]
    assert finish.remaining == GRACE_SECONDS
    control.seconds += GRACE_SECONDS
    assert control.finishing("another").remaining == 0


def test_what_cut_the_search_short_is_recorded():
    control = Manual(5)
    control.note_cut_short()
    assert control.cut_short is None
    control.seconds = 5
    control.note_cut_short()
    assert control.cut_short == "time_limit"
    control.stop.set()
    control.note_cut_short()
    assert control.cut_short == "stop"
