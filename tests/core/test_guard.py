from lineage_emitters.emitter import failure_from
from lineage_emitters.guard import shielded


class Unprintable(Exception):
    def __str__(self):
        return self.never_set


def test_an_error_that_cannot_be_printed_stops_at_the_guard_too(problems):
    gaps = []
    with shielded("look", gaps):
        raise Unprintable

    assert (problems.pop("look"), [gap.message for gap in gaps]) == (1, ["could not look: Unprintable"])


def test_it_can_still_be_the_failure_of_a_run():
    assert failure_from(Unprintable()).message == "Unprintable"
