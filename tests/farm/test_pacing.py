import random

import pytest

from skillopt.farm.pacing import LONGEST_WAIT_S, MAX_ATTEMPTS, Limiter, retry_wait


def waits(reason, key="trial"):
    found = []
    while (wait := retry_wait([reason] * (len(found) + 1), key)) is not None:
        found.append(wait)
    return found


def test_waits_double_and_then_the_trial_is_given_up():
    assert waits("server_error") == [pytest.approx(wait, rel=0.25) for wait in (1, 2, 4, 8, 16)]


def test_rate_limit_waits_outlast_a_minute():
    for key in "abcdefgh":
        assert sum(waits("rate_limit", key)) > 60
        assert max(waits("rate_limit", key)) <= LONGEST_WAIT_S


def test_trials_that_fail_together_retry_apart():
    assert len({retry_wait(["server_error"], f"trial-{number}") for number in range(20)}) == 20


@pytest.mark.parametrize("reason", ["invalid_request", "api_timeout", "hung"])
def test_a_failure_that_will_repeat_gets_one_more_attempt(reason):
    assert len(waits(reason)) == 1
    assert retry_wait(["server_error", "server_error", reason], "trial") is not None


def test_an_unreadable_reply_gets_two_more_attempts():
    assert len(waits("unreadable")) == 2


def test_attempts_are_counted_over_all_reasons():
    reasons = ["server_error", "worker_died", "rate_limit"] * MAX_ATTEMPTS
    assert retry_wait(reasons[: MAX_ATTEMPTS - 1], "trial") is not None
    assert retry_wait(reasons[:MAX_ATTEMPTS], "trial") is None


def test_nothing_is_held_back_until_the_api_pushes_back():
    limiter = Limiter()
    limiter.succeeded(limiter.round)
    assert limiter.limit is None
    assert limiter.allows(10_000)


def test_one_burst_of_429s_cuts_once():
    limiter = Limiter()
    started_in = limiter.round
    for in_flight in range(32, 0, -1):
        limiter.limited(started_in, in_flight, got_through=False)
    assert limiter.limit == 16
    assert limiter.allows(15)
    assert not limiter.allows(16)


def test_429s_that_a_call_got_past_cut_less():
    limiter = Limiter()
    limiter.limited(limiter.round, 20, got_through=True)
    assert limiter.limit == 16


def test_429s_that_every_call_gets_past_never_cost_more_than_half():
    limiter = Limiter()
    for _ in range(200):
        limiter.limited(limiter.round, limiter.limit or 32, got_through=True)
        assert 16 <= limiter.limit < 32


def test_one_call_is_always_allowed():
    limiter = Limiter()
    for _ in range(10):
        limiter.limited(limiter.round, 1, got_through=False)
    assert limiter.allows(0)
    assert not limiter.allows(1)


def test_only_calls_made_under_the_new_limit_raise_it():
    limiter = Limiter()
    before = limiter.round
    limiter.limited(before, 8, got_through=False)
    for _ in range(7):
        limiter.succeeded(before)
    assert limiter.limit == 4
    limiter.succeeded(limiter.round)
    limiter.succeeded(limiter.round)
    assert limiter.limit == 5


def rounds(limiter, slots, api_allows, count):
    """Calls go in waves; those past what the API allows fail. Returns each wave's size."""
    draw, sizes = random.Random(0), []
    for _ in range(count):
        size, started_in = min(slots, limiter.limit or slots), limiter.round
        refused = [number >= api_allows for number in range(size)]
        draw.shuffle(refused)
        for was_refused in refused:
            if was_refused:
                limiter.limited(started_in, size, got_through=False)
            else:
                limiter.succeeded(started_in)
        sizes.append(size)
    return sizes


def test_concurrency_settles_near_what_the_api_allows_and_recovers_when_that_lifts():
    limiter = Limiter()
    settled = rounds(limiter, slots=256, api_allows=20, count=60)[10:]
    assert max(settled) <= 30
    assert sum(min(size, 20) for size in settled) / len(settled) >= 15
    assert rounds(limiter, slots=256, api_allows=256, count=10)[-1] == 256
    assert limiter.limit is None
