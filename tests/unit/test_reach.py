from gpurun.attempts.attempt import Attempt
from gpurun.run.fingerprint import Difference
from gpurun.run.resuming import no_longer_holding
from gpurun.worker.messages.evidence import GuardTrace, Inputs
from gpurun.worker.messages.results import Result
from gpurun.worker.messages.tagged import ByType


def made(worker, position, *evidence, outcome="passed"):
    return [Attempt("first", Result(outcome, evidence=ByType.of(*evidence)), worker=worker, position=position)]


RUN = {
    "before": made(1, 0),
    "reads": made(1, 1, Inputs(["/golden"], [], ["MODE"])),
    "after": made(1, 2),
    "elsewhere": made(2, 5, Inputs([], ["/libk.so"], [])),
    "starts": made(3, 0, Inputs(is_partial=True)),
    "skips": made(3, 1, GuardTrace("no data"), outcome="skipped"),
    "crashes": made(3, 2, outcome="crashed"),
}
UNKNOWN = {"starts", "skips", "crashes"}


def test_nothing_is_affected_by_no_difference():
    assert no_longer_holding(RUN.items(), Difference()) == set()


def test_a_change_affects_its_reader_and_what_followed_in_that_process():
    assert no_longer_holding(RUN.items(), Difference(frozenset({"/golden"}))) == {"reads", "after", *UNKNOWN}
    assert no_longer_holding(RUN.items(), Difference(variables=frozenset({"MODE"}))) == {"reads", "after", *UNKNOWN}
    assert no_longer_holding(RUN.items(), Difference(frozenset({"/libk.so"}))) == {"elsewhere", *UNKNOWN}


def test_a_change_that_nobody_was_seen_to_read_affects_those_that_were_not_seen_whole():
    assert no_longer_holding(RUN.items(), Difference(elsewhere=True)) == UNKNOWN
