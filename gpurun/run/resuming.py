"""What --resume keeps of the last run: the results that nothing since can have changed."""

from collections.abc import Mapping

from msgspec.structs import replace

from gpurun.attempts import reach
from gpurun.base import files
from gpurun.base.errors import InputError
from gpurun.base.words import counted, listed
from gpurun.plan.variants import Collected, Variant
from gpurun.run import fingerprint
from gpurun.run.fingerprint import Fingerprint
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
    lost = reach.affected(((entry.id, entry.attempts) for entry in own), difference)
    results = (attempt.result for entry in own for attempt in entry.attempts if attempt.result)
    changed = [name for one in results for name in difference.among(one.evidence.find(Inputs) or Inputs())]
    lines = [
        replace(line, is_void=True) if isinstance(line, JournalEntry) and line.id in lost else line
        for line in lines
        if not isinstance(line, Digests) and not (changed and isinstance(line, JournalEntry) and not line.is_own)
    ]
    note = f"{counted(len(lost), 'result')} of the last run no longer held, because {_named(changed)} changed."
    return lines, note if changed else ""


def _named(changed: list[str]) -> str:
    return listed(dict.fromkeys(files.displayed(name) if name.startswith("/") else name for name in changed), 4)
