"""Searches an entry: `search_child.py DESCRIPTOR`, with the query on stdin and the answer on stdout, as JSON.

It is a process of its own because `re` can backtrack for ever while holding the GIL. It starts without
site-packages, so it imports only the standard library.
"""

import json
import re
import sys
import warnings

_SHOWN_BYTES = 200
_LEAD_CHARACTERS = 20  # shown before a match that is far into its line
_EXACT = "surrogateescape"  # so that offsets in bytes hold, whatever the line has


def _match(index: int, line: str, start: int) -> dict[str, object]:
    early = start < _SHOWN_BYTES and len(line[:start].encode(errors=_EXACT)) < _SHOWN_BYTES
    start = 0 if early else max(0, start - _LEAD_CHARACTERS)
    shown = line[start : start + _SHOWN_BYTES].encode(errors=_EXACT).decode(errors="replace")
    return {
        "line": index + 1,
        "skip_lines": index,
        "text": shown.encode()[:_SHOWN_BYTES].decode(errors="ignore"),
        "skip_bytes": len(line[:start].encode(errors=_EXACT)),
    }


def main(descriptor: int) -> None:
    query = json.load(sys.stdin)
    warnings.simplefilter("ignore")  # they would land in the answer
    try:
        expression = re.compile(
            query["text"] if query["regex"] else re.escape(query["text"]),
            0 if query["case_sensitive"] else re.IGNORECASE,
        )
    except (re.error, OverflowError, RecursionError, ValueError) as error:
        print(json.dumps({"problem": f"The query is not a valid regular expression: {error}"}))
        return
    total, matches = 0, []
    with open(descriptor, encoding="utf-8", errors=_EXACT, newline="\n") as lines:
        lines.seek(0)
        for index, line in enumerate(lines):
            line = line.removesuffix("\n").removesuffix("\r")
            if found := expression.search(line):
                total += 1
                if total <= query["max_results"]:
                    matches.append(_match(index, line, found.start()))
    print(json.dumps({"total": total, "matches": matches}))


if __name__ == "__main__":
    main(int(sys.argv[1]))
