import json
import signal
import subprocess
import sys

import pytest

from tests.support.scripts import APIS, KEY, MODELS, bash, call, calls, write
from tests.support.site import finished
from tests.support.waiting import is_running, until, written

TASK = [
    calls(write("hello.sh", "echo hello from $((6 * 7))"), reasoning="Write it first."),
    bash("bash hello.sh"),
    {"expect": "hello from 42", "text": "It printed hello."},
]


def start(site, route):
    return site.serve() if route == "daemon" else None


def does_the_task(site, api):
    site.server.add(*TASK)
    run = site.agentd("run", "--model", MODELS[api], "--mode", "auto", "Write and run a script.")
    assert (run.returncode, run.stdout) == (0, "It printed hello.\n"), run.stderr
    assert "> bash bash hello.sh" in run.stderr
    assert site.server.requests[-1].api == api
    (site.cwd / "hello.sh").unlink()


def test_a_turn_writes_a_file_runs_a_command_and_answers_in_every_dialect(site, route):
    daemon = start(site, route)
    if daemon:
        del site.env["TEST_KEY"]  # so only the daemon can have done it
    for api in APIS:
        does_the_task(site, api)


def test_the_three_outputs(site, route):
    start(site, route)
    site.server.add(
        {"text": "Line\u2028one \x1b[31m.", "usage": {"input_tokens": 7, "output_tokens": 3}, "repeat": 3}
    )
    assert site.agentd("run", "Hi.").stdout == "Line\u2028one \x1b[31m.\n"
    assert site.agentd("run", "--output", "json", "--session", "s", "--turn-id", "t", "Hi.").frames == [
        {
            "type": "result",
            "session_id": "s",
            "turn_id": "t",
            "status": "completed",
            "text": "Line\u2028one \x1b[31m.",
            "steps": 1,
            "usage": {
                "input_tokens": 7,
                "cached_tokens": 0,
                "output_tokens": 3,
                "reasoning_tokens": 0,
                "cost_usd": None,
            },
            "denials": [],
            "error": None,
        }
    ]
    *frames, result = site.agentd("run", "--output", "jsonl", "--session", "s", stdin="From stdin.").frames
    events = [frame for frame in frames if frame["type"] != "delta"]
    assert (events[0]["type"], events[-1]["type"], result["type"]) == (
        "turn.accepted",
        "turn.ended",
        "result",
    )
    assert {event["data"]["turn_id"] for event in events} == {result["turn_id"]}
    assert "".join(frame["text"] for frame in frames if frame["type"] == "delta") == result["text"]
    assert site.server.requests[-1].user_texts[-1] == "From stdin."


@pytest.mark.parametrize(
    ("script", "flags", "code", "status"),
    [
        ([{"error": {"status": 500}}, "Fine."], [], 0, "completed"),
        ([calls(write("a")), "Could not."], ["--mode", "readonly"], 0, "completed"),
        ([{"error": {"status": 401, "message": f"Bad key {KEY}"}}], [], 1, "failed"),
        ([bash("touch a"), "All done!"], [], 3, "blocked"),
        ([bash("touch a"), "All done!"], ["--allow-blocked"], 0, "blocked"),
        ([calls(call("list_files"))], ["--max-steps", "1"], 4, "limit"),
        ([{"text": "a b", "hold": True}], ["--timeout", "0.2"], 4, "limit"),
        ([bash("touch a")], ["--approver", "park"], 5, "parked"),
    ],
)
def test_the_exit_code_says_what_happened(site, script, flags, code, status):
    site.server.add(*script)
    run = site.agentd("run", "--output", "json", *flags, "Go.")
    assert (run.returncode, run.result["status"]) == (code, status)
    assert f"{status}: " in run.stderr
    assert list(site.cwd.iterdir()) == []
    assert KEY not in run.stdout + run.stderr
    assert KEY.encode() not in (site.home / "journal.db").read_bytes()


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_cancels_the_turn_and_the_closing_frame_is_written(site, route, number, code):
    start(site, route)
    site.server.add(bash("sleep 600 & echo $! > pid; wait"))
    process = site.spawn("run", "--mode", "auto", "--output", "jsonl", "Go.")
    pid = until(lambda: written(site.cwd / "pid"))
    process.send_signal(number)
    run = finished(process)
    assert (run.returncode, run.result["status"], run.result["steps"]) == (code, "cancelled", 1)
    until(lambda: not is_running(pid))


def test_a_signal_while_reading_the_prompt_starts_nothing(site):
    process = site.spawn("run", "--output", "json", stdin=subprocess.PIPE)
    process.stdin.write("x" * 1_000_000)  # more than a pipe holds, so it is reading by now
    process.stdin.flush()
    process.send_signal(signal.SIGTERM)
    process.wait()
    assert (process.returncode, json.loads(process.stdout.read())["status"]) == (143, "cancelled")
    assert not site.home.exists()


def test_piped_input_is_added_on_request_and_never_dropped_in_silence(site):
    site.serve()
    site.server.add("One.", "Two.")
    assert "was not read" not in site.agentd("run", "--stdin", "Review:", stdin="a diff").stderr
    assert site.server.requests[0].user_texts[-1] == "Review:\n\na diff"
    assert "stdin was not read" in site.agentd("run", "Review:", stdin="a diff").stderr


def test_a_schema_makes_the_answer_validated_json(site, route):
    start(site, route)
    (site.cwd / "schema.json").write_bytes(b'\xef\xbb\xbf{"type": "object", "required": ["ok"]}')
    site.server.add("Sure!", '```json\n{"ok": true}\n```', '{"ok": 1}', {"text": "No.", "repeat": 5})
    assert site.agentd("run", "--schema", "schema.json", "--output", "json", "Go.").result["output"] == {
        "ok": True
    }
    assert site.agentd("run", "--schema", "schema.json", "Go.").stdout == '{"ok": 1}\n'
    for flags, code in ((["--max-steps", "1"], 4), ([], 1)):
        failed = site.agentd("run", "--schema", "schema.json", *flags, "Go.")
        assert (failed.returncode, failed.stdout) == (code, "")


def test_bad_usage_exits_2_with_the_cause_and_stores_nothing(site, route):
    daemon = start(site, route)
    (site.cwd / "broken.json").write_text("{")
    for flags, cause in [
        (["--model", "claud/x"], "did you mean 'claude'"),
        (["--model", "openai/gpt-5.5"], "OPENAI_API_KEY"),
        (["--model", "script/absent.json"], "absent.json"),
        (["--cwd", "nowhere"], "nowhere is not a directory"),
        (["--mode", "autoo"], "did you mean 'auto'"),
        (["--agent", "reviewer"], "there is no agent"),
        (["--max-cost", "1"], "price of chat/qwen3 is unknown"),
        (["--max-steps", "0"], "above 0"),
        (["--timeout", "nan"], "above 0"),
        (["--env", "UNSET_NAME"], "not set"),
        (["--env", "A=secret"], "only a name"),
        (["--schema", "broken.json"], "not JSON"),
        (["--session", ""], "--session: an id has"),
    ]:
        run = site.agentd("run", *flags, "Go.")
        assert (run.returncode, run.stdout, cause in run.stderr) == (2, "", True), (flags, run.stderr)
    assert "prompt is empty" in site.agentd("run", stdin=" \n").stderr
    assert site.agentd("sessions", "--output", "json").result["sessions"] == []
    assert daemon is None or daemon.poll() is None


def test_a_wrong_config_key_stops_both_commands(site):
    site.configure(limits={"max_stepz": 1})
    for arguments in (["serve"], ["run", "Go."]):
        run = site.agentd(*arguments)
        assert (run.returncode, f"{site.config}: unknown key 'limits.max_stepz'" in run.stderr) == (2, True)


@pytest.mark.parametrize(
    ("variable", "url_variable", "api"),
    [
        ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "anthropic"),
        ("OPENAI_API_KEY", "OPENAI_BASE_URL", "openai-responses"),
        ("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "gemini"),
    ],
)
def test_one_key_is_enough_configuration(site, variable, url_variable, api):
    site.config.write_text("")
    site.server.add("Hello.")
    run = site.agentd(
        "run", "--output", "json", "Hi.", env={variable: KEY, url_variable: site.server.base_url(api)}
    )
    assert (run.result["text"], run.result["usage"]["cost_usd"] > 0) == ("Hello.", True)


def test_with_no_key_at_all_the_message_names_them(site):
    site.config.write_text("")
    run = site.agentd("run", "Hi.")
    assert (run.returncode, "ANTHROPIC_API_KEY" in run.stderr) == (2, True)


def test_the_client_sends_its_path_and_the_variables_it_names(site):
    site.serve(DAEMONS="hidden")
    site.server.add(bash('echo "$NAMED,$UNNAMED,$DAEMONS,$TEST_KEY,${PATH%%:*}"'), "Done.")
    env = {"NAMED": "yes", "UNNAMED": "no", "PATH": f"/clients:{site.env['PATH']}"}
    site.agentd("run", "--mode", "auto", "--env", "NAMED", "Go.", env=env)
    assert site.server.requests[1].tool_results[0].strip() == "yes,,,,/clients"


def test_a_setting_is_never_silently_ignored_by_a_daemon(site):
    site.configure(policy={"mode": "auto"})
    site.serve()
    site.server.add(calls(write("a")), "Could not.")
    assert site.agentd("run", "Go.", env={"AGENTD_POLICY__MODE": "readonly"}).returncode == 0
    assert list(site.cwd.iterdir()) == []
    assert site.agentd("run", "Go.", env={"AGENTD_POLICY__DENY": '["bash"]'}).returncode == 2
    assert site.agentd("run", "--max-steps", "301", "Go.").returncode == 2
    site.server.add("Fine.", "Fine.")
    assert "daemon's config applies" in site.agentd("run", "Go.", env={"AGENTD_CONFIG": "other.toml"}).stderr
    assert site.agentd("run", "--standalone", "--max-steps", "301", "Go.").returncode == 0


def test_the_path_to_a_live_daemon_imports_only_the_standard_library(site):
    site.serve()
    site.server.add("Hello.")
    program = (
        "import sys; before = set(sys.modules); from agentd.cli import main; code = main(['run', 'Hi.']);"
        "print(code, {name.split('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    site.command = [sys.executable]
    assert site.agentd("-c", program).stdout == "Hello.\n0 {'agentd'}\n"


def test_only_the_sdk_in_use_is_imported(site):
    site.server.add("Hello.")
    program = (
        "import sys; from agentd.cli import main; main(['run', 'Hi.']);"
        "print([name for name in ('openai', 'anthropic', 'google.genai') if name in sys.modules])"
    )
    site.command = [sys.executable]
    assert site.agentd("-c", program).stdout == "Hello.\n['openai']\n"


def test_a_models_text_cannot_drive_the_terminal(site):
    site.server.add(bash("echo \x1b]0;title\x07", text="\x1b[2J"), "Done \x1b[31m.")
    run = site.agentd("run", "--mode", "auto", "--session", "s", "Go.")
    shown = run.stderr + site.agentd("show", "s").stdout
    assert ("\x1b" in shown, "\\x1b[2J" in shown) == (False, True)


def test_an_answer_that_cannot_be_written_is_not_a_success(site):
    site.server.add("Hello.")
    with open("/dev/full", "w") as full:
        run = finished(site.spawn("run", "Hi.", stdout=full))
    assert (run.returncode, "No space left" in run.stderr) == (1, True)
