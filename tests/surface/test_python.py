"""The public Python names are enough by themselves."""

import inspect
import sys
from typing import get_args, get_origin, get_type_hints

from agentd.api import Extensions, Settings, TurnRequest, Verdict, open_service
from agentd.client._exchange import _REPEATABLE
from agentd.rpc.protocol import METHODS
from ports.script import ScriptedReply
from tests.surface.names import constructor, exported, is_class, is_ours, is_public, member_rules, members

# A second sending would act again, or be refused for what the first one did.
NEVER_TWICE = """
    session/steer session/delete session/mode session/fork trust/grant trust/revoke agent/new
    scratchpad/create scratchpad/delete schedule/add schedule/remove schedule/pause schedule/resume
    schedule/run workspace/init_git workspace/snapshot workspace/tag workspace/push rewind/apply
    console/login console/revoke
""".split()


def classes_in(annotation):
    if is_class(annotation):
        yield annotation
    for part in (
        annotation if isinstance(annotation, list) else (get_origin(annotation), *get_args(annotation))
    ):
        if part is not None:
            yield from classes_in(part)


def annotations_of(value, rules):
    if not is_class(value):
        yield from get_type_hints(value).values() if inspect.isfunction(value) else [value]
        return
    if (
        constructor(value, rules)
        and inspect.isfunction(value.__init__)
        and not hasattr(value, "__match_args__")
    ):
        yield from get_type_hints(value.__init__).values()
    fields = {name: kind for base in value.__mro__ for name, kind in inspect.get_annotations(base).items()}
    for name, member in members(value).items():
        if is_public(value, name, rules):
            if member:
                yield from get_type_hints(getattr(member, "fget", member)).values()
            elif isinstance(kind := fields.get(name), str):
                yield eval(kind, vars(sys.modules[value.__module__]))
            else:
                yield kind


def test_every_type_in_a_public_signature_is_public():
    rules = member_rules()
    public = [ScriptedReply, *(value for _, _, value in exported())]  # users give a reply as a dict
    hidden = {
        (name, kind.__name__)
        for _, name, value in exported()
        for annotation in annotations_of(value, rules)
        for kind in classes_in(annotation)
        if is_ours(kind) and kind not in public
    }
    assert hidden == set()


def test_the_page_lists_only_members_that_exist():
    public = {name: value for _, name, value in exported()}
    listed = [(name, member) for name, (_, some) in member_rules().items() for member in some]
    assert ("Extensions", "rewire") in listed
    assert [(name, member) for name, member in listed if member not in members(public[name])] == []


def test_the_client_knows_of_each_method_whether_to_send_it_again():
    assert sorted([*_REPEATABLE, *NEVER_TWICE]) == sorted(METHODS)


async def test_a_program_embeds_agentd_with_public_names_alone(tmp_path):
    class AsksFirst:
        async def check(self, action, workspace, mode):
            return Verdict("ask", "ours", "every write is reviewed")

    write = '{"name": "write_file", "arguments": {"path": "a", "content": "b"}}'
    (script := tmp_path / "script.json").write_text(f'{{"replies": [{{"calls": [{write}]}}, "Done."]}}')
    (cwd := tmp_path / "work").mkdir()
    settings = Settings(model=f"script/{script}", policy={"mode": "auto"}, sandbox={"kind": "off"})
    extensions = Extensions(policies={"asks_first": AsksFirst()})
    async with open_service(settings, home=tmp_path / "state", extensions=extensions) as service:
        started = await service.start(TurnRequest("Write a", str(cwd), approver="park"))
        assert (await service.wait(started.turn_id)).status == "parked"
        [approval] = await service.approvals()
        assert "every write is reviewed" in approval.reason
        await service.decide(approval.approval_id, "allow", "me")
        assert (await service.wait(started.turn_id)).text == "Done."
        assert (await service.events(started.session_id))[-1].type == "turn.ended"
    assert (cwd / "a").read_text() == "b"
