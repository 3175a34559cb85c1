"""What the daemon tells the launcher. It travels in a memory file, as any user can read an argv."""

import marshal
import os

READ, WRITE, HIDDEN = "read", "write", "hidden"


class Plan:
    def __init__(self, argv: tuple[str, ...], env: dict[str, str], abi: int) -> None:
        self.argv = argv
        self.env = env
        self.abi = abi  # the Landlock version whose rights to use
        self.stdout = 1  # or the descriptor that takes its place, apart from stderr
        self.proxy_channel: int | None = None  # where to send the proxy's listening socket
        self.neighbourhood: int | None = None  # the descriptor that it shares with its neighbours
        # The rest is for the kind `landlock` alone.
        self.paths: dict[str, str] = {}
        self.root = ""
        self.scratch = ""
        self.seccomp = b""
        self.loopback = False

    def encode(self) -> bytes:
        return marshal.dumps(vars(self))

    @classmethod
    def read(cls, file: int) -> "Plan":
        os.set_inheritable(file, False)
        plan = cls.__new__(cls)
        vars(plan).update(marshal.loads(os.pread(file, os.fstat(file).st_size, 0)))
        return plan
