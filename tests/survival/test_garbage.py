"""Whatever arrives on the socket, in whatever pieces, gets a proper answer."""

import fcntl
import itertools
import json
import termios
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import msgspec
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from agentd.client import RpcError
from agentd.rpc.protocol import METHODS, NOTIFICATIONS
from agentd.rpc.schema import protocol_schema
from tests.support.scripts import bash
from tests.support.site import Wire, request
from tests.survival.garbage import SESSION, TURN, Requests, noise

LAST = "the last request"
REFUSALS = {
    -32700: "parse_error",
    -32600: "invalid_request",
    -32601: "unknown_method",
    -32602: "usage",
    -32001: "not_found",
    -32002: "conflict",
}
SCHEMA = protocol_schema()


def test_generated_garbage_gets_well_formed_answers_and_the_daemon_goes_on(site):
    site.server.add(bash("touch made"), {"text": "Done.", "repeat": 100_000})
    daemon = site.serve()
    parked = site.client.run("Go.", site.cwd, session_id=SESSION, turn_id=TURN, approver="park")
    assert parked["status"] == "parked"
    requests = Requests(site.cwd, site.client.approvals()["approvals"][0]["approval_id"])
    outcomes = Counter()

    def converse(data, method):
        lines = [requests.line(data.draw, method) if method else data.draw(noise) for _ in range(3)]
        cuts = data.draw(st.lists(st.integers(1, 80), max_size=8))
        for answer in exchange(site, b"\n".join(lines), cuts):
            outcomes[check(answer, method)] += 1

    for method in (None, *METHODS):
        examples = 60 if method in (None, "turn/start", "policy/explain") else 10
        run = given(data=st.data(), method=st.just(method))(lambda data, method: converse(data, method))
        settings(max_examples=examples, suppress_health_check=list(HealthCheck))(run)()

    assert outcomes.keys() >= {"result", "parse_error", "invalid_request", "usage", "not_found"}
    assert site.client.run("Still there?", site.cwd)["text"] == "Done."
    assert daemon.poll() is None
    assert [line for line in site.log.read_text().splitlines() if '"level": "error"' in line] == []


def exchange(site, sent, cuts):
    """The answers, of which there must be one for each line that is neither blank nor a notification."""
    lines = [line for line in sent.split(b"\n") if line.strip()]
    messages = list(map(decoded, lines))
    due = sum(not is_notification(message) for message in messages)
    answers = []
    with Wire(site.socket) as wire, ThreadPoolExecutor(1) as threads:
        last = json.dumps(request("daemon/status", id=LAST)).encode()
        sending = threads.submit(send_in_pieces, wire.socket, sent + b"\n" + last + b"\n", cuts)
        while (answer := next_answer(wire)).get("id") != LAST:
            answers.append(answer)
        sending.result()
        assert answer["result"]["pid"]
        if len(answers) < due:  # only a wait may still be open, and it could be behind a parked turn
            for message in messages:
                with suppress(RpcError, KeyError, TypeError):
                    if message["method"] in ("turn/wait", "turn/get"):
                        site.client.cancel(message["params"]["turn_id"])
            answers += [next_answer(wire) for _ in range(due - len(answers))]
    assert len(answers) == due
    ids = [message.get("id") for message in messages if isinstance(message, dict)]
    assert all(
        answer["id"] in ids for answer in answers if answer.get("id") is not None or "result" in answer
    )
    return answers


def send_in_pieces(connection, data, cuts):
    for start, end in itertools.pairwise([0, *itertools.accumulate(cuts), len(data)]):
        connection.sendall(data[start:end])
        # Until the daemon has taken a piece, the next would only join it.
        while any(fcntl.ioctl(connection, termios.TIOCOUTQ, bytes(4))):
            time.sleep(0.0001)


def next_answer(wire):
    while True:
        message = wire.receive()
        assert message is not None, "the daemon hung up"
        if "method" not in message:
            return message
        assert message["method"] in NOTIFICATIONS.keys() - {"failure"}, message


def decoded(line):
    """None unless it is strict JSON, which has no NaN, no lone surrogate, and no number out of range."""
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(line)


def is_notification(message):
    is_request = isinstance(message, dict) and message.get("jsonrpc") == "2.0"
    return is_request and isinstance(message.get("method"), str) and "id" not in message


def check(answer, method):
    """Returns what sort of answer it is."""
    if "ok" in answer:  # to a bare line, which steers
        assert answer == {"ok": True} or answer["reason"] in ("bad_request", "not_injectable"), answer
        return "bare"
    assert answer["jsonrpc"] == "2.0"
    if "result" in answer:
        assert answer.keys() == {"jsonrpc", "id", "result"}
        Draft202012Validator({**SCHEMA["results"][method], "$defs": SCHEMA["$defs"]}).validate(
            answer["result"]
        )
        return "result"
    assert answer.keys() == {"jsonrpc", "id", "error"}
    error = answer["error"]
    assert error["data"] == {"kind": REFUSALS.get(error["code"]), "retryable": False}, error
    assert error["message"].strip()
    return error["data"]["kind"]
