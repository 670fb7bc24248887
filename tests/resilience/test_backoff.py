"""The delay between retries."""

from epicd.domain.backoff import backoff


def test_the_delay_doubles_up_to_the_cap():
    assert [backoff(attempt, first=0.5, longest=5) for attempt in range(6)] == [0.5, 1, 2, 4, 5, 5]


def test_a_long_outage_does_not_overflow_the_delay():
    assert backoff(100_000, first=0.25, longest=30) == 30
