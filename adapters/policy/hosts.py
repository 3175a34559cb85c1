"""The verdicts on a request that agentd itself would send. No I/O."""

from collections.abc import Iterator

from adapters.policy.host_pattern import canonical_host
from adapters.policy.rules import FETCH, Rule
from adapters.policy.standing import Standing
from ports.policy import Verdict
from ports.tools import Action


def on_host(standing: Standing, action: Action, given: str) -> Iterator[Verdict]:
    """Never a plain read, since a URL can carry data out."""
    if (host := canonical_host(given)) is None:
        yield Verdict("denied", "policy", f"{given[:200]!r} is not a host")
        return

    def names(rule: Rule) -> bool:
        return rule.whole_tool or (rule.host is not None and rule.host.covers(host))

    yield from (rule.verdict for rule in standing.rules.restricting((FETCH,)) if names(rule))
    listed = Verdict("allowed", "allowed domains") if action.approval == "allow" else None
    permission = standing.rules.permission((FETCH, action.tool), names) or listed
    yield permission or standing.beyond(None, f"fetching from {host}")
