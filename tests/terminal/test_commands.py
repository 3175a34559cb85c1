"""`run`, `chat` and `attach` in a pseudo-terminal. The scenes share a daemon, which is slow to start."""

import json
import re

from tests.ci.runner import FakeGh
from tests.support.scripts import KEY, bash, call, calls, write
from tests.support.waiting import until
from tests.terminal.support import CTRL_D, ENTER, ESCAPE, HOSTILE, UP, Terminal

TALL = "".join(f"Line **<{n}>** of the answer.\n\n" for n in range(40))
PRICES = {"chat/qwen3": {"input_price": 1.0, "output_price": 2.0}}


def test_run_chat_and_attach_with_a_daemon(site):
    site.configure(models=PRICES)
    daemon = site.serve()
    run_draws_a_turn(site)
    a_redirected_answer_is_exact(site)
    a_dumb_terminal_is_asked_for_each_child_in_plain_lines(site)
    chat = Terminal(site, "chat", "--session", "s")
    chat.shows("chat/qwen3 · standard")
    a_draft_steers_and_never_answers(site, chat)
    escape_cancels(site, chat)
    a_command_enters_as_quoted_text(site, chat)
    slash_commands_change_settings(site, chat)
    daemon.terminate()
    chat.shows("reconnecting")
    daemon.wait()
    site.serve()
    chat.shows("reconnected")
    leaving_stops_nothing_and_attach_comes_back(site, chat)
    a_chat_with_an_agent_works_here_on_its_model_and_attaches_issues(site)
    show_numbers_each_line_for_a_fork(site)


def a_chat_with_an_agent_works_here_on_its_model_and_attaches_issues(site):
    (site.cwd / "AGENTD_ROOT").touch()
    (folder := site.cwd / "scribe").mkdir()
    runtime = {"endpoint": site.server.base_url("openai-chat"), "model": "own", "apiKey": KEY}
    (folder / "runtime.json").write_text(json.dumps(runtime))
    site.server.add("Elsewhere.", {"expect": ["Fix #7", "Only on Mondays."], "text": "Fixed."})
    site.client.run("Earlier.", folder, agent="scribe", model="chat/other", mode="auto")
    path = f"{FakeGh(site.folder / 'bin').folder}:/usr/bin:/bin"
    chat = Terminal(site, "chat", "--agent", "scribe", env={"PATH": path})
    chat.shows("/scribe · standard")
    chat.type("/effort high" + ENTER + "Fix #7" + ENTER)
    chat.shows("runtime.json sets its effort")
    chat.shows("· attached #7: It crashes")
    chat.shows("Fixed.")
    chat.type(CTRL_D)
    assert chat.ends() == 0
    assert site.server.requests[-1].model == "own"
    assert site.client.session(re.search(r"agentd attach (\S+)", chat.text)[1])["session"]["cwd"] == str(
        site.cwd
    )


def show_numbers_each_line_for_a_fork(site):
    [seq] = re.findall(r"^ *(\d+)  user: Again\.$", site.agentd("show", "s").stdout, re.M)
    site.client.call("session/fork", session_id="s", at=int(seq), new_session_id="f")
    site.server.add("Forked.")
    site.client.run("", site.cwd, session_id="f", task="generate", model="chat/qwen3")
    assert "Again." in site.server.requests[-1].user_texts
    assert "Make a file." not in str(site.server.requests[-1].body)


def run_draws_a_turn(site):
    site.server.add(
        {"text": "A false start, which is dropped.", "fault": "drop"},
        bash("touch b; echo compiling; until [ -e go ]; do sleep 0.02; done; echo built", text=HOSTILE),
        {"text": TALL, "hold": True},
    )
    terminal = Terminal(site, "run", "Go.")
    terminal.asks("Allow?")
    terminal.type("y" + ENTER)
    terminal.shows("  │ compiling")
    (site.cwd / "go").touch()
    terminal.shows("Line <0>")
    terminal.resize(60)
    site.server.release()
    assert terminal.ends() == 0
    assert [terminal.text.count(f"Line <{n}> of") for n in range(40)] == [1] * 40
    assert "false start" not in terminal.text
    assert "retrying in" in terminal.text
    assert re.search(r"✓ completed · \S+s · 2 steps · \S+ tokens in.*out ·\s+\$0\.\d+$", terminal.text, re.S)


def a_redirected_answer_is_exact(site):
    site.server.add(f"**Exact** {HOSTILE}")
    with (site.folder / "out").open("w") as out:
        terminal = Terminal(site, "run", "Go.", stdout=out, env={"NO_COLOR": "1"})
    assert terminal.ends() == 0
    assert (site.folder / "out").read_bytes() == f"**Exact** {HOSTILE}\n".encode()
    assert "✓ completed" in terminal.text
    assert not re.search(rb"\x1b\[(\d+;)*[349]\d", terminal.written)


def a_dumb_terminal_is_asked_for_each_child_in_plain_lines(site):
    tasks = [{"prompt": "Write.", "label": name, "write": True} for name in "ab"]
    before = len(site.server.requests)
    site.server.add(calls(call("agent", tasks=tasks)), {**calls(write("f")), "repeat": 2})
    terminal = Terminal(site, "run", "Go.", env={"TERM": "dumb", "PYTHONPROFILEIMPORTTIME": "1"})
    site.server.wait_for_requests(before + 3)
    site.server.add("Written.", "Written.", "**Plain**")
    for times in (1, 2):
        terminal.shows("Allow?", times)
        terminal.type("y" + ENTER)
    assert terminal.ends() == 0
    assert sorted(re.findall(r"\[(\w)\] write_file in", terminal.text)) == ["a", "b"]
    assert "> agent 2 tasks: a, b" in terminal.text
    assert "**Plain**" in terminal.text
    assert not re.search(rb"resumed|\x1b|\| +(rich|prompt_toolkit)", terminal.written)


def leaving_stops_nothing_and_attach_comes_back(site, chat):
    (site.cwd / "s.json").write_text('[{"text": "Thinking it over, at length.", "hold": true}]')
    turn = site.client.start("From elsewhere.", site.cwd, session_id="s", model="script/s.json")["turn_id"]
    chat.shows("> From elsewhere.")
    chat.shows("/s.json · plan")
    chat.type(CTRL_D)
    assert chat.ends() == 0
    assert "The turn goes on." in chat.visible
    assert "agentd attach s" in chat.visible
    assert site.client.turn(turn)["status"] == "running"

    again = Terminal(site, "attach", "s")
    again.shows("Named.")
    again.shows("/s.json · plan")
    again.type(UP)
    again.asks("> Again.")
    site.client.cancel(turn)
    again.shows("⊘ cancelled", 2)
    again.type("\x15/new" + ENTER)
    again.shows("· session session_")
    again.type("/quit" + ENTER)
    assert again.ends() == 0


def a_draft_steers_and_never_answers(site, chat):
    site.server.add(
        calls(write("a", "new\n"), text="I shall write it.", hold=True),
        {"expect": "yes, and be quick", "text": f"Written. {HOSTILE}"},
    )
    chat.type("\x1b[200~Two\rlines\x1b[201~\\" + ENTER + "and one" + ENTER + "y")
    chat.asks("> y")
    chat.shows("writing")
    assert "Two\nlines\nand one" in site.server.requests[-1].user_texts
    site.server.release()
    chat.shows("What you type here is a message")
    assert chat.colour_of("+new") == "green"
    chat.type("es, and be quick" + ENTER)
    chat.asks("Allow?")
    assert not (site.cwd / "a").exists()
    chat.type("y" + ENTER)
    chat.shows("✓ completed")
    assert (site.cwd / "a").read_text() == "new\n"
    chat.until(lambda: "standard · $0." in chat.visible)


def escape_cancels(site, chat):
    site.server.add({"text": "Rambling " * 16, "hold": True})
    chat.type("Talk." + ENTER)
    chat.shows("Rambling")
    chat.type("Too late." + ENTER)
    chat.shows("↳ Too late.")
    chat.type(ESCAPE)
    chat.shows("⊘ cancelled")
    chat.shows("not delivered")
    site.server.release()
    until(lambda: not site.client.session("s")["open_turns"])


def a_command_enters_as_quoted_text(site, chat):
    chat.type("!echo $((6 * 7))" + ENTER)
    chat.shows("added to the conversation")
    assert "│ 42" in chat.text
    accepted = [event for event in site.client.events("s")["events"] if event["type"] == "turn.accepted"]
    [part] = accepted[-1]["data"]["prompt"]["parts"]
    assert part["quoted"]
    assert "\n42\n" in part["text"]


def slash_commands_change_settings(site, chat):
    question = call("ask_user", question="Which name?", options=["a", "b"])
    site.server.add("Make a file.", calls(question), {"expect": "answered: b", "text": "Named."})
    chat.type("/nope" + ENTER + "/mode pl")
    chat.shows("there is no /nope")
    chat.until(lambda: re.search(r"\n +plan *\n", chat.visible))
    chat.type("\t" + ENTER + "/model chat/other" + ENTER + "/effort high" + ENTER)
    chat.shows("chat/other/high · plan")
    chat.type("Again." + ENTER)
    chat.asks("Go ahead?")
    chat.type("a" + ENTER)
    chat.asks("Your answer")
    chat.type("2" + ENTER)
    chat.shows("Named.")
    chat.shows("/high · auto")
    assert site.server.requests[-1].model == "other"
    assert chat.text.count("Make a file.") == 1


def test_without_a_daemon_leaving_suspends_the_turn_and_attaching_resumes_it(site):
    script = site.cwd / "script.json"
    script.write_text('[{"text": "Thinking it over, at length.", "hold": true}]')
    chat = Terminal(site, "chat", "--session", "s", "--model", "script/script.json", "Go.")
    chat.shows("writing")
    chat.type(CTRL_D)
    chat.shows("There is no daemon")
    chat.type(CTRL_D)
    assert chat.ends() == 0
    assert "To resume it: agentd attach s" in chat.visible

    script.write_text('["Finished."]')
    again = Terminal(site, "attach", "s")
    again.shows("> Go.")
    again.type("/wait" + ENTER)
    assert again.ends() == 0
    assert "Finished.\n\n✓ completed" in again.text


def test_a_chat_needs_a_terminal(site):
    refused = site.agentd("chat")
    assert (refused.returncode, "needs a terminal" in refused.stderr) == (2, True)
