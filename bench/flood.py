"""How far a command that prints 500 MB raises a real daemon's memory. Exits with 1 at 20 MB or more.

The rise is the peak resident size after the flood, less the resident size before it. A flood in the
foreground must also leave one scratchpad entry, with its head and its tail.
"""

import argparse
import json
import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from .chaos.daemon import Broken, Daemon, Json, Line

FLOOD_BYTES, MOST_RISE_MB = 500_000_000, 20
SUBSCRIBERS = ("none", "reading", "never reading")
LINE = "a line of output from a build that will not stop talking"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sandbox", choices=("auto", "bubblewrap", "landlock", "off"), default="auto")
    sandbox = parser.parse_args().sandbox
    print(f"{'Command':12}{'Subscriber':15}{'Before, MB':>11}{'Peak, MB':>10}{'Rise, MB':>10}{'Seconds':>9}")
    passed = True
    for place in ("foreground", "background"):
        for subscriber in SUBSCRIBERS:
            try:
                with tempfile.TemporaryDirectory(prefix="flood-") as folder:
                    before, peak, seconds = measure(Path(folder), sandbox, place == "background", subscriber)
            except Broken as error:
                print(f"{place:12}{subscriber:15}{error}")
                passed = False
            else:
                print(
                    f"{place:12}{subscriber:15}{before:11.1f}{peak:10.1f}{peak - before:10.1f}{seconds:9.1f}"
                )
                passed &= peak - before < MOST_RISE_MB
    print("Passed" if passed else f"FAILED: each flood must finish, with a rise under {MOST_RISE_MB} MB")
    return 0 if passed else 1


def measure(folder: Path, sandbox: str, background: bool, subscriber: str) -> tuple[float, float, float]:
    daemon = Daemon(folder, f'[policy]\nmode = "auto"\n[sandbox]\nkind = "{sandbox}"\n')
    daemon.start()
    with ThreadPoolExecutor(1) as threads:
        try:
            daemon.until_listening()
            with closing(Line(daemon.socket)) as line, closing(Line(daemon.socket)) as listener:
                line.working_sandbox()
                flood(line, daemon, 1000, background)  # so that lazy imports are not counted
                if subscriber != "none":
                    listener.call("session/subscribe", session_id="flood")
                reading = threads.submit(read_on, listener) if subscriber == "reading" else None
                before, began = megabytes(daemon.pid, "VmRSS"), time.monotonic()
                flood(line, daemon, FLOOD_BYTES, background)
                peak, seconds = megabytes(daemon.pid, "VmHWM"), time.monotonic() - began
                daemon.stop()
                if not background:
                    check_entry(folder / "state/scratchpads")
                if reading and not reading.result() and not background:
                    raise Broken("the subscriber got none of the output")
                return before, peak, seconds
        finally:
            daemon.kill()


def flood(line: Line, daemon: Daemon, size: int, background: bool) -> None:
    done = daemon.workspace / f"printed-{size}"
    command = f"yes {LINE} | head -c {size} && touch {done.name}"
    replies = [bash(command, background=background)]
    if background:
        replies.append(bash(f"until [ -e {done.name} ]; do sleep 0.1; done", timeout=45))
    script = daemon.workspace.with_name(f"{size}.json")
    script.write_text(json.dumps([*replies, {"text": "Done.", "repeat": 3}]))  # a notice asks for another
    started = line.call(
        "turn/start", prompt="Go.", cwd=str(daemon.workspace), session_id="flood", model=f"script/{script}"
    )
    result = line.call("turn/wait", turn_id=started["turn_id"])
    if result["status"] != "completed" or not done.exists():
        told = [event["data"]["result"] for event in line.events("flood") if event["type"] == "tool.finished"]
        raise Broken(f"not all was printed: {result['error'] or [each['text'][-120:] for each in told]}")


def check_entry(scratchpads: Path) -> None:
    files = [path for path in scratchpads.rglob("*") if path.is_file()]
    if len(files) != 1:
        raise Broken(f"the scratchpad holds {len(files)} files, and not one")
    kept = re.split(rb"\n\[(\d+) bytes cut here\]\n", files[0].read_bytes())
    if len(kept) != 3 or len(kept[0]) + int(kept[1]) + len(kept[2]) != FLOOD_BYTES:
        raise Broken("the scratchpad entry does not account for every byte")


def bash(command: str, **more: object) -> Json:
    return {"calls": [{"name": "bash", "arguments": {"command": command, **more}}]}


def read_on(listener: Line) -> int:
    """Until the daemon stops. Returns how many pieces of output came."""
    pieces = 0
    try:
        while True:
            pieces += listener.receive()["params"].get("kind") == "output"
    except OSError:
        return pieces


def megabytes(pid: int, field: str) -> float:
    found = re.search(rf"{field}:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    assert found is not None
    return int(found[1]) * 1024 / 1e6


if __name__ == "__main__":
    sys.exit(main())
