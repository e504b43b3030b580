"""What --resume keeps of the last run: the results that nothing since can have changed."""

import itertools
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from gpurun.attempts import reach
from gpurun.attempts.attempt import Attempt
from gpurun.base import files
from gpurun.base.errors import InputError
from gpurun.base.words import counted, listed
from gpurun.plan.variants import Collected, Variant
from gpurun.run import fingerprint
from gpurun.run.fingerprint import Difference, Fingerprint
from gpurun.run.journal import Digests, JournalEntry, JournalLine
from gpurun.run.state import State
from gpurun.worker.messages.evidence import Inputs


def kept(state: State, now: Fingerprint, collections: Mapping[Variant, Collected]) -> tuple[list[JournalLine], str]:
    """The lines that begin the new journal, and a note on what was not kept."""
    if why := state.why_not_resumable:
        return [], f"--resume kept nothing, because {why}."
    old, lines = state.journal.read()
    if not old:
        return [], ""
    read = {path: digest for line in lines if isinstance(line, Digests) for path, digest in line.of.items()}
    difference = now.difference(old, read, {variant.suite.root for variant in collections})
    if refusal := now.refusal(old, difference):
        raise InputError(f"--resume cannot continue the last run: {refusal}. Run again without it.")
    if changed := fingerprint.read_by_all(collections.values(), difference):
        return [], f"--resume kept nothing, because every case may depend on {_named(changed)}, which changed."
    own = [line for line in lines if isinstance(line, JournalEntry) and line.is_own]
    lost = no_longer_holding(((entry.id, entry.attempts) for entry in own), difference)
    changed = [name for entry in own for attempt in entry.attempts for name in difference.among(_read_by(attempt))]
    lines = [
        replace(line, is_void=True) if isinstance(line, JournalEntry) and line.id in lost else line
        for line in lines
        if not isinstance(line, Digests) and not (changed and isinstance(line, JournalEntry) and not line.is_own)
    ]
    note = f"{counted(len(lost), 'result')} of the last run no longer held, because {_named(changed)} changed."
    return lines, note if changed else ""


def no_longer_holding(made: Iterable[tuple[str, Sequence[Attempt]]], difference: Difference) -> set[str]:
    """The ids of those cases. What one case has read counts for all that follow it in its process."""
    attempts = [(id, attempt) for id, its in made for attempt in its] if difference else []
    in_order = sorted({(one.worker, one.position) for _, one in attempts})
    before = {turn: [last] for last, turn in itertools.pairwise(in_order) if last[0] == turn[0]}
    readers = {(one.worker, one.position) for _, one in attempts if difference.among(_read_by(one))}
    lost = reach.affected(in_order, lambda turn: before.get(turn, ()), readers.__contains__)
    return {id for id, one in attempts if (one.worker, one.position) in lost or _may_have_read_anything(one)}


def _read_by(attempt: Attempt) -> Inputs:
    return (attempt.result and attempt.result.evidence.find(Inputs)) or Inputs()


def _may_have_read_anything(attempt: Attempt) -> bool:
    """A guard may only ask whether a file exists, which the journal does not have. A lost process has not told."""
    result = attempt.result
    return bool(result and (result.guard or result.outcome in ("crashed", "timeout") or _read_by(attempt).is_partial))


def _named(changed: list[str]) -> str:
    return listed(dict.fromkeys(files.displayed(name) if name.startswith("/") else name for name in changed), 4)
