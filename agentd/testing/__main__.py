"""`python -m agentd.testing SCRIPT`: serve a script file until interrupted."""

import argparse
import signal
import sys

from agentd.testing.flavors import FLAVORS
from agentd.testing.server import ScriptedServer
from ports.errors import UsageError
from ports.script import load_script


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m agentd.testing",
        description="Serve a script on loopback and print its URL. OpenAI clients add /v1 to it.",
    )
    parser.add_argument("script", help="a JSON file of replies")
    parser.add_argument("--port", type=int, default=0, help="default: a free one")
    parser.add_argument("--api-key", help="the dummy key to demand; default: any")
    parser.add_argument(
        "--flavor", choices=FLAVORS, default="openai", help="the compatible server to imitate"
    )
    parser.add_argument("--context-window", type=int, metavar="TOKENS", help="refuse larger requests")
    options = vars(parser.parse_args())

    # Blocked before the server's thread starts, so that only sigwait sees them.
    stops = {signal.SIGINT, signal.SIGTERM}
    signal.pthread_sigmask(signal.SIG_BLOCK, stops)
    try:
        with ScriptedServer(load_script(options.pop("script")).replies, record=False, **options) as server:
            print(server.url, flush=True)
            signal.sigwait(stops)
    except UsageError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    for problem in (*server.violations, *server.script_errors):
        print(problem, file=sys.stderr)
    return 1 if server.violations or server.script_errors else 0


if __name__ == "__main__":
    sys.exit(main())
