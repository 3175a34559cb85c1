"""The promises that each kind cannot keep, in the words that the status shows."""

from adapters.sandbox.launcher.rules import ABI_SCOPES, ABI_TCP, ABI_UNIX

OFF_GAPS = (
    "Commands can write wherever the daemon's user can, including .git, .agentd and the config, so an agent "
    "can change its own rules.",
    "Commands can read the journal, the config, the user's credentials and the keys in the daemon's "
    "environment, and can connect to its socket.",
    "Commands can read every agent's keys and edit its definition. An edited runtime.json is refused until "
    "you trust it, unless the command erased the record of that too.",
    "Commands have the host's network, whatever `[sandbox] network` says.",
    "Commands share the host's temporary directory.",
    "Commands keep the daemon's capabilities, and can signal or trace it.",
    "If a command's supervisor is killed together with the daemon, its processes live until the next start. "
    "What it starts through sudo or another service, such as systemd, cron or Docker, is never stopped.",
)


def bubblewrap_gaps(abi: int, filtered: bool) -> tuple[str, ...]:
    gaps = {
        "Commands can connect to a host's unix socket outside /tmp, /run and the hidden paths if it was made "
        "after they started, by a relative path or in another network namespace. With `network = true` they "
        f"may reach abstract sockets too. Landlock {ABI_UNIX} closes both.": abi < ABI_UNIX,
        "There is no system call filter for this processor, so commands can use the kernel's keyrings, and "
        "socket families that a network namespace does not hold.": not filtered,
    }
    return tuple(gap for gap, applies in gaps.items() if applies)


def landlock_gaps(abi: int, loopback: bool) -> tuple[str, ...]:
    gaps = (
        "In a writable workspace, commands can change .git, .agentd and every other read-only path, so an "
        "agent can plant a git hook or change the repository's rules.",
        "Nothing inside a writable workspace or a writable path is hidden from commands. If agentd's own "
        "journal, config, socket or code lies there, they can read, change or replace it.",
        "In a writable workspace, commands can read an agent's .env and runtime.json, and edit or delete its "
        "instructions, tools, skills, memory and history. An edited runtime.json is refused until you "
        "trust it.",
        "Commands can see the size and times of hidden files, some of their names, and the command lines of "
        "other processes.",
        "Commands can read and write files in the host's /dev/shm, if they know the names.",
        "If a command's supervisor is killed together with the daemon, its processes live until the next "
        "start, still confined.",
        "A command's servers listen on the host's loopback, where every local program can reach them and "
        "their ports can be taken."
        if loopback
        else "Without `network = true`, commands cannot start or reach a server on loopback. That needs "
        f"Landlock {ABI_TCP} (Linux 6.7) and pidfd_getfd.",
    )
    signals = (
        f"Before Landlock {ABI_SCOPES} (Linux 6.12), commands can signal the daemon and the user's other "
        "processes. One that kills its supervisor can leave processes behind, still confined."
    )
    return gaps if abi >= ABI_SCOPES else (*gaps, signals)
