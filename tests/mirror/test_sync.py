"""Keeping the file and the history in agreement."""

import random

import pytest

from ports.messages import Reasoning, Text, ToolCall, UserMessage
from tests.mirror.support import Standing, answers, asks, blob, jsonl, turn
from tests.models.support import PIXEL, call, results, said, user

REMINDER = UserMessage((Text("<system-reminder>\nIt is Monday.\n</system-reminder>"),), hidden=True)
NOTICE = UserMessage((Text("<COMPACTION_NOTICE>\nShortened.\n</COMPACTION_NOTICE>"),), hidden=True)
SIGNED = [
    turn("user", {"text": "Go <now>.", "partMetadata": {"from": "cron"}}, blob("AAAA", "audio/wav"), at=7),
    turn(
        "model",
        {"text": "Hm.", "thought": True, "partMetadata": {"openai.reasoning_detail": {"a": 1}, "mine": 2}},
        {"text": "", "thought": True, "partMetadata": {"openai.reasoning_detail": {"b": 1}}},
        asks(thoughtSignature="c2ln"),
    ),
    turn("user", answers("a.txt") | {"future": [1]}),
    turn("model", "Done.", {"thoughtSignature": "ZW5k"}),
]


async def test_a_history_is_written_in_the_files_format(standing):
    reply = said(
        Reasoning("Hm.", {"signature": "s"}), ToolCall("c", "ls", {}, "w", None, {"thoughtSignature": "Zw"})
    )
    standing.add(
        NOTICE, REMINDER, user("Go.", PIXEL), reply, results(reply, "no", is_error=True), said("Done.")
    )
    synced = await standing.sync()
    assert (synced.taken_in, synced.warnings) == (None, ())
    assert standing.turns == [
        turn("user", NOTICE.text),
        turn("user", "Go.", blob(PIXEL.data)),
        turn(
            "model",
            {"text": "Hm.", "thought": True},
            {"functionCall": {"id": "w", "name": "ls", "args": {}}, "thoughtSignature": "Zw"},
        ),
        turn("user", {"functionResponse": {"id": "w", "name": "ls", "response": {"error": "no"}}}),
        turn("model", "Done."),
    ]


async def test_nothing_is_written_while_the_history_is_unchanged(standing):
    assert (await standing.sync()).digest == ""
    assert not standing.file.exists()
    await standing.take_in(*SIGNED)
    before = standing.file.stat()
    synced = await standing.sync()
    assert (synced.taken_in, synced.warnings) == (None, ())
    assert standing.file.stat().st_ino == before.st_ino
    assert standing.file.read_bytes() == jsonl(*SIGNED)


async def test_imported_lines_stay_byte_for_byte_through_turns_and_a_compaction(standing):
    await standing.take_in(*SIGNED)
    standing.add(user("More."), said("Done."))
    await standing.sync()
    assert standing.file.read_bytes().startswith(jsonl(*SIGNED))
    standing.history, standing.unmirrored = [NOTICE, *standing.history[1:]], 0
    await standing.sync()
    assert standing.turns == [
        turn("user", NOTICE.text),
        *SIGNED[1:],
        turn("user", "More."),
        turn("model", "Done."),
    ]


async def test_an_edit_keeps_the_journals_own_messages_elsewhere(standing):
    first = said(Reasoning("Hm.", {"signature": "one"}), call(1, "w1"))
    second = said(Reasoning("", {"type": "redacted_thinking"}), call(2))
    before = [
        user("Go."),
        first,
        results(first, images=(PIXEL,)),
        second,
        results(second, "typo"),
        said("Done."),
    ]
    standing.add(*before)
    await standing.sync()
    standing.file.write_text(standing.file.read_text().replace("typo", "fixed").replace("Go.", "Run."))
    await standing.sync()
    assert [now is then for now, then in zip(standing.history, before, strict=True)] == [0, 1, 1, 1, 0, 1]
    assert standing.history[0].text == "Run."
    assert standing.history[4] == results(second, "fixed")


async def test_a_copied_exchange_gets_ids_of_its_own(standing):
    reply = said(call(1, "w1"))
    standing.add(user("Go."), reply, results(reply))
    await standing.sync()
    standing.append(*standing.turns[1:])
    _, first, _, second, answer = (await standing.sync()).taken_in
    assert first.calls[0].id != second.calls[0].id == answer.results[0].call_id


async def test_an_edit_during_a_turn_loses_neither_side_even_if_the_turn_repeats_the_last(standing):
    standing.add(user("First."), user("Go."), said("Done."))
    await standing.sync()
    standing.add(user("Go."), REMINDER, said("Done."))
    standing.file.write_text(standing.file.read_text().replace("First.", "Edited."))
    await standing.sync()
    assert standing.texts == ["Edited.", "Go.", "Done.", "Go.", REMINDER.text, "Done."]
    assert [each["parts"][0]["text"] for each in standing.turns] == [
        "Edited.",
        "Go.",
        "Done.",
        "Go.",
        "Done.",
    ]


@pytest.mark.parametrize("later", [(), ("Again.",)])
@pytest.mark.parametrize("theirs", [(), ("Theirs.",)])
async def test_a_write_that_a_crash_hid_is_not_repeated(standing, later, theirs):
    await standing.take_in(turn("user", "One."))
    standing.add(said("Two."), REMINDER, user("Three."))
    await standing.sync(crash=True)
    standing.append(*(turn("user", text) for text in theirs))
    standing.add(*map(user, later))
    synced = await standing.sync()
    assert (synced.taken_in is not None) == bool(theirs)
    assert [each["parts"][0]["text"] for each in standing.turns] == [
        "One.",
        "Two.",
        "Three.",
        *theirs,
        *later,
    ]


async def test_another_writers_turn_with_the_same_prompt_is_not_taken_for_ours(standing):
    standing.add(user("Go on."), said("Ours."))
    await standing.take_in(turn("user", "Go on."), turn("model", "Theirs."))
    assert standing.texts == ["Go on.", "Theirs.", "Go on.", "Ours."]


async def test_saving_the_same_turns_in_another_layout_is_no_edit(standing):
    standing.add(REMINDER, user("Quote <system-reminder>."), said(" ", "Done."), said(""))
    await standing.sync()
    assert (await standing.take_in(*standing.turns)).taken_in is None


async def test_deleting_the_file_empties_the_history(standing):
    await standing.take_in(*SIGNED)
    standing.file.unlink()
    synced = await standing.sync()
    assert (synced.digest, list(synced.taken_in)) == ("", [])


async def test_a_read_only_folders_file_seeds_the_state_once(standing, tmp_path):
    standing.append(turn("user", "Seed."))
    apart = Standing(standing.folder, tmp_path / "state" / "ana")
    assert (await apart.mirror.read(apart.place, False))[0] == [turn("user", "Seed.")]
    await apart.sync()
    apart.add(said("Grown."))
    await apart.sync()
    assert (await apart.mirror.read(apart.place, False))[0] == [
        turn("user", "Seed."),
        turn("model", "Grown."),
    ]
    assert [path.name for path in standing.folder.iterdir()] == ["session.jsonl"]
    assert standing.turns == [turn("user", "Seed.")]
    apart.file.unlink()
    await apart.sync()
    await apart.sync()
    assert apart.history == []


async def test_stripping_drops_emptied_parts_but_no_call_and_lasts(standing):
    await standing.take_in(*SIGNED)
    own = said(Text("Mine.", {"thoughtSignature": "Zw"}))
    standing.add(user("More."), own)
    assert (await standing.sync(strip=True)).taken_in is None
    standing.add(user("Later."))
    await standing.sync()
    assert standing.turns == [
        SIGNED[0],
        turn("model", {"text": "Hm.", "thought": True, "partMetadata": {"mine": 2}}, asks()),
        SIGNED[2],
        turn("model", "Done."),
        *(turn("user", "More."), turn("model", "Mine."), turn("user", "Later.")),
    ]


async def test_stripping_an_unchanged_history_rewrites_the_file(standing):
    await standing.take_in(*SIGNED)
    await standing.sync(strip=True)
    assert "thoughtSignature" not in standing.file.read_text()
    assert (await standing.sync()).taken_in is None


@pytest.mark.parametrize("seed", range(8))
async def test_no_mix_of_turns_appends_and_crashes_loses_or_repeats_a_message(standing, seed):
    chance, everything = random.Random(seed), []
    for step in range(25):
        everything.append(f"message {step}")
        if chance.random() < 0.3:
            standing.append(turn("user", everything[-1]))
        else:
            standing.add(user(everything[-1]), *[REMINDER] * chance.randrange(2))
        if chance.random() < 0.6:
            await standing.sync(crash=chance.random() < 0.5)
    await standing.sync()
    in_file = [each["parts"][0]["text"] for each in standing.turns]
    assert sorted(in_file) == sorted(everything)
    assert [text for text in standing.texts if text != REMINDER.text] == in_file
