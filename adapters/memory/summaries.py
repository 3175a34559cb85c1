"""Putting a compaction's summary into MEMORY.md."""

from collections import Counter
from collections.abc import Sequence

from adapters.memory.document import as_note, facts, notes, paragraphs_of, pieces
from adapters.memory.excerpt import defused, shown_notes


def with_summary(text: str, summary: str, replacing: str | None) -> str:
    summary = _without_facts(summary, replacing or text)
    if not summary:
        return text
    if replacing:
        shown = shown_notes(replacing)
        if _is_replaced(text, summary, shown):
            return text
        text = _without_notes(text, shown)
    return text if _holds(text, summary) else paragraphs_of([text, summary])


def _without_facts(summary: str, source: str) -> str:
    """A model that rewrites its memory repeats the facts, and a copy would outlive their deletion."""
    known = {(fact.name, defused(fact.content)) for fact in facts(source)}
    runs: list[list[str]] = [[]]
    for piece in pieces(summary):
        if piece.name and (piece.name, defused(piece.content)) in known:
            runs.append([])
        else:
            runs[-1].append(piece.text)
    return as_note(paragraphs_of(["".join(run) for run in runs]))


def _holds(text: str, summary: str) -> bool:
    """As whole lines of free text, from the start of a paragraph."""
    return any(f"\n\n{summary}\n" in f"\n\n{piece.text}\n" for piece in pieces(text) if not piece.name)


def _is_replaced(text: str, summary: str, shown: str) -> bool:
    if not _holds(text, summary):
        return False
    # A summary that only leaves things out was in the file all along, so the old text must tell.
    wanted, present, summary = _lines(shown), _lines(defused(notes(text))), defused(summary)
    if not _holds(shown, summary) or wanted == _lines(summary):
        return True
    run = _run_of(wanted, present)
    return not run or bool(_run_of(wanted, present[: run.stop - 1]))  # there twice: nobody can tell


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def _without_notes(text: str, shown: str) -> str:
    parts = list(pieces(text))
    lines = [part.text.split("\n") for part in parts]
    places = [
        (index, number)
        for index, part in enumerate(parts)
        if not part.name
        for number, line in enumerate(lines[index])
        if line.strip()
    ]
    present = [defused(lines[index][number]).strip() for index, number in places]
    gone = {places[found] for found in _locate(_lines(shown), present)}
    runs: list[list[str]] = [[]]
    for index, part in enumerate(parts):
        if part.name:
            runs += [[part.text], []]
            continue
        for number, line in enumerate(lines[index]):
            if (index, number) in gone:
                runs.append([])
            else:
                runs[-1].append(line)
    return paragraphs_of(["\n".join(run) for run in runs])


def _locate(wanted: list[str], present: list[str]) -> Sequence[int]:
    """Which of the `present` lines are the `wanted` ones. A line in doubt stays."""
    if run := _run_of(wanted, present):
        return run
    # Someone has edited them since.
    spare = Counter(present) - Counter(wanted)
    return [index for index, line in enumerate(present) if line not in spare]


def _run_of(wanted: list[str], present: list[str]) -> range:
    """Their last place as one run, less the first if the excerpt began in the middle of that line."""
    whole = "\n".join([*present, ""])
    if not wanted or (start := whole.rfind("\n".join([*wanted, ""]))) < 0:
        return range(0)
    first = whole.count("\n", 0, start)
    return range(first + (present[first] != wanted[0]), first + len(wanted))
