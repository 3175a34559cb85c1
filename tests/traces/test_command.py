import json

import msgspec

from agentd.cli import main
from agentd.cli.trace_drawing import draw_tree
from agentd.service.traces.tracer import Tracer
from tests.support.scripts import call, calls
from tests.traces.test_tree import PRICED, delegate
from tests.versions.support import events_of, make_agent


async def test_the_drawing_is_aligned_and_harmless(rig):
    nasty = "\x1b]0;title\x07\x9b\u202e\r\nnext"
    async with rig.open(delegate("日本語", "b" * 60), nasty, nasty, nasty, config=PRICED) as agent:
        await agent.run(nasty)
        root = (await Tracer(agent.service.ports, 0).of_session("s", 1)).nodes[0]
        trees = [await Tracer(agent.service.ports, detail).of_turn(root.children[1]) for detail in range(5)]
    drawn = [draw_tree(msgspec.to_builtins(tree), detail, 100) for detail, tree in enumerate(trees)]
    assert all(line.isprintable() for lines in drawn for line in lines)
    assert all(len(line) <= 100 for lines in drawn[:4] for line in lines)
    heading, top, wide, marked, _, total = drawn[0]
    assert heading.index("STATUS") == top.index("completed") == wide.index("completed") + 3
    assert marked.startswith("└─ bbb")
    assert "… ◀" in marked
    assert total.endswith(f"${root.total.cost_usd:.4f}")
    assert any(line.startswith("│     ├─ 日本語") for line in drawn[2])  # under the step, and its call


def test_the_commands(site, monkeypatch, capsys):
    def agentd(*arguments):
        code = main(list(arguments))
        return code, *capsys.readouterr()

    ana = make_agent(site.cwd)
    site.server.add(calls(call("list_files")), "Done.")
    site.serve()
    monkeypatch.setenv("AGENTD_SOCKET", str(site.socket))
    monkeypatch.chdir(site.cwd)
    assert "(not versioned)" in agentd("workspace")[1]
    assert agentd("workspace", "init-git", "--all")[1].count("Made a repository") == 2
    result = site.agentd("run", "--standalone", "--agent", "ana", "--output", "json", "Go.").result
    assert events_of(ana)[-1] == "assistant"

    tree = json.loads(agentd("trace", result["turn_id"], "--output", "json")[1])
    for names in ([result["session_id"]], [tree["nodes"][0]["trace_id"]], ["ana", "HEAD~1"]):
        code, out, _ = agentd("trace", *names, "-v", "2")
        assert (code, result["turn_id"] in out, "list_files {}" in out) == (0, True, True)
    assert "assistant" in agentd("workspace", "ana")[1]
    assert "MANIFEST.md" in agentd("workspace", "snapshot")[1]
    assert "v1-ana" in agentd("workspace", "tag", "v1")[1]
    for arguments, told in (
        (("trace", "nothing"), "there is no turn, session or trace"),
        (("workspace", "push", "origin"), "--i-understand"),
        (("workspace", "tag"), "tag NAME"),
        (("workspace", "anna"), "did you mean 'ana'"),
    ):
        code, _, errors = agentd(*arguments)
        assert (code, told in errors) == (2, True)
