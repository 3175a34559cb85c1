"""The pre-tool hook, which is copied into the sandbox: asks the gate, and exits with 2 unless it says yes."""

import http.client
import json
import sys


def main(channel_file: str) -> int:
    with open(channel_file) as file:
        channel = json.load(file)
    connection = http.client.HTTPConnection(channel["host"])
    connection.request("POST", channel["path"], sys.stdin.buffer.read(), channel["headers"])
    answer = json.load(connection.getresponse())
    if answer["allowed"] is True:
        print(channel["allows"])
        return 0
    sys.stderr.buffer.write(answer["reason"].encode() + b"\n")
    return 2


if __name__ == "__main__":
    try:
        code = main(sys.argv[1])
    except Exception as error:
        print(f"Not run: agentd's gate did not answer ({type(error).__name__}).", file=sys.stderr)
        code = 2
    sys.exit(code)
