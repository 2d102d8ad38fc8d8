import pytest

from skillopt.farm.mailbox import Mailbox


def test_results_that_came_with_a_fatal_error_are_still_handled():
    mailbox, handled = Mailbox(), []
    mailbox.post(lambda: 1 / 0)
    mailbox.post(lambda: handled.append("a finished trial"))
    mailbox.post(lambda: {}["a later error"])
    with pytest.raises(ZeroDivisionError):
        mailbox.run(wait_s=0)
    assert handled == ["a finished trial"]
