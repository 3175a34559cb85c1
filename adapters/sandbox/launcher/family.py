"""The processes that belong to a command."""

import os


class Member:
    def __init__(self, pid: int, fields: list[bytes]) -> None:
        self.pid = pid
        self.is_zombie = fields[0] == b"Z" and fields[17] == b"1"  # or only its first thread has ended
        self.parent, self.group, self.session = map(int, fields[1:4])


def family_of(leader: int) -> list[Member]:
    """The session that `leader` leads and all that descends from it, less the leader."""
    children: dict[int, list[Member]] = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        try:
            with open(f"/proc/{pid}/stat", "rb", buffering=0) as status:
                member = Member(pid, status.read(4096).rpartition(b") ")[2].split())
        except (OSError, IndexError):  # it has just ended
            continue
        if pid != leader:
            children.setdefault(leader if member.session == leader else member.parent, []).append(member)
    family = children.pop(leader, [])
    for member in family:
        family += children.pop(member.pid, [])
    return family
