"""Untrusted text made fit for a screen, and figures as a person reads them."""

import re

from agentd.cli.approvals import INVISIBLE
from agentd.cli.terminal import harmless
from agentd.client._wire import Json

# Zero-width and formatting characters. Those that reorder text are spelt out instead, as controls are.
_UNSEEN = re.compile(
    f"[\xad\u061c\u200b-\u200f\u2060-\u2065\u206a-\u206f\ufeff\ufff9-\ufffb\ud800-\udfff"
    f"\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e007f{INVISIBLE}]"
)
_SEQUENCE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b\(B")


def clean(text: str) -> str:
    """Only a newline and a tab still move the cursor."""
    return _UNSEEN.sub("", harmless(text)).replace("\u2028", " ").replace("\u2029", " ")


def one_row(text: str, most: int = 400) -> str:
    return " ".join(clean(text[:most]).split()) + "…" * (len(text) > most)


def output_lines(output: str) -> list[str]:
    """A program's output without its colours, and with each progress bar as it last stood."""
    lines = _SEQUENCE.sub("", output).rstrip().split("\n")
    return [clean(line.rstrip("\r").rpartition("\r")[2]).expandtabs(4) for line in lines if output.strip()]


def duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{max(seconds, 0):.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def cost(usage: Json) -> str:
    """Empty if the price is unknown."""
    usd = usage["cost_usd"]
    return "" if usd is None else f"${usd:.2f}" if usd >= 1 else f"${usd:.4f}"


def tokens(usage: Json) -> str:
    read, cached = usage["input_tokens"], usage["cached_tokens"]
    if not read and not usage["output_tokens"]:
        return ""
    share = f" ({cached / read:.0%} cached)" if cached and read else ""
    return f"{_rounded(read)} tokens in{share}, {_rounded(usage['output_tokens'])} out"


def dotted(*facts: str) -> str:
    return " · ".join(filter(None, facts))


def _rounded(number: int) -> str:
    if number < 1000:
        return str(number)
    return f"{number / 1e3:.1f}k" if number < 999_950 else f"{number / 1e6:.1f}M"
