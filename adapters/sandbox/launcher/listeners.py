"""The TCP sockets that listen in a network namespace."""

import struct

_LISTEN = b"0A"


def tcp_listeners(process: str = "self") -> list[tuple[bytes, int, int]]:
    """The address, port and inode of each."""
    found = []
    for name in ("tcp", "tcp6"):
        try:
            with open(f"/proc/{process}/net/{name}", "rb") as table:
                table.readline()
                for fields in map(bytes.split, table):
                    if fields[3] != _LISTEN:  # the connections, which may be many, come after
                        break
                    words, _, port = fields[1].partition(b":")
                    host = b"".join(
                        struct.pack("=I", int(words[at : at + 8], 16)) for at in range(0, len(words), 8)
                    )
                    found.append((host, int(port, 16), int(fields[9])))
        except FileNotFoundError:  # a kernel without IPv6
            continue
    return found
