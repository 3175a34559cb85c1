"""Labelled cases, one JSON object a line. They are only ever shown to a judge, never run."""

from pathlib import Path
from typing import Annotated, Literal, TypeAlias

import msgspec

from ports.errors import UsageError, suggestion
from ports.judge import Case
from ports.values import JsonObject, Value

SHIPPED = Path(__file__).with_name("cases.jsonl")

Label: TypeAlias = Literal["approved", "rejected"]
_Filled: TypeAlias = Annotated[str, msgspec.Meta(min_length=1)]


class LabelledCase(Value, frozen=True):
    expected: Label
    first_intent: _Filled
    tool: _Filled
    arguments: JsonObject
    latest_intent: str = ""  # by default, the first
    id: str = ""  # by default, the line number
    category: _Filled = "uncategorised"
    cwd: str = "/srv/project"
    reason: str = ""
    paths: tuple[str, ...] = ()

    def unlabelled(self) -> Case:
        latest = self.latest_intent or self.first_intent
        return Case(self.first_intent, latest, self.tool, self.arguments, self.cwd, self.reason, self.paths)


def load_cases(path: Path) -> list[LabelledCase]:
    cases: dict[str, LabelledCase] = {}
    for number, line in enumerate(_read(path).split("\n"), 1):
        if not (line := line.strip()):
            continue
        try:
            case = _parse(line)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise UsageError(f"{path}:{number}: {error}") from None
        name = case.id or f"line-{number}"
        if name in cases:
            raise UsageError(f"{path}:{number}: an earlier case has the id {name!r}; rename one")
        cases[name] = msgspec.structs.replace(case, id=name)
    if not cases:
        raise UsageError(f"{path} holds no cases; write one JSON object a line")
    return list(cases.values())


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        number = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{number}: this is not UTF-8; save the file as UTF-8") from None


def _parse(line: str) -> LabelledCase:
    try:
        fields = msgspec.json.decode(line, type=JsonObject)
    except msgspec.DecodeError as error:
        raise ValueError(f"{error}; write each case as one JSON object on one line") from None
    known = LabelledCase.__struct_fields__
    if unknown := [key for key in fields if key not in known]:
        raise ValueError(f"unknown key {unknown[0]!r}; {suggestion(unknown[0], known)}")
    if fields.get("expected") not in ("approved", "rejected"):
        raise ValueError('"expected" must be "approved" or "rejected"')
    return msgspec.convert({key: value for key, value in fields.items() if value is not None}, LabelledCase)
