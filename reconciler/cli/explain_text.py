"""What `explain` prints."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from reconciler.cli.printing import heading, moment, say, share, table, usd
from reconciler.control.narration import CAUSES
from reconciler.core.insight.node import NodeAnswer
from reconciler.core.insight.pod import PodAnswer, Verdict
from reconciler.core.insight.sight import Rest
from reconciler.core.vertical.savings import HOURS_A_MONTH
from reconciler.model.nodes import Phase
from reconciler.model.phrases import counted, listed
from reconciler.model.plan import Hold, Kept
from reconciler.model.quantities import format_amount

PHASES = {
    None: "It is to go",
    Phase.MAKING_ROOM: "Room is being made for its pods",
    Phase.DRAINING: "It is being drained",
    Phase.TERMINATING: "It is being terminated",
}
MOST_REASONS = 10


def print_pod(answer: PodAnswer, now: float) -> None:
    requests = ", ".join(f"{format_amount(name, amount)} of {name}" for name, amount in answer.requests.items())
    say(f"{answer.pod} requests {requests or 'nothing'}.", "bold")
    say(answer.summary)
    if answer.verdicts:
        say()
        table(("POOL", "TYPE", "ZONES", "A NEW NODE"), _verdict_rows(answer.verdicts))
    print_backoffs(dict.fromkeys(each.backoff for each in answer.verdicts if each.backoff), now)


def print_backoffs(rests: Iterable[Rest], now: float) -> None:
    for rest in rests:
        heading(f"{rest.group} is backing off after {counted(rest.failures, 'failure')}")
        say(": ".join(filter(None, (rest.code, rest.message))), indent=2)
        say(f"It may be tried again at {moment(rest.retry_at, now)}.", indent=2)


def print_node(answer: NodeAnswer, now: float) -> None:
    where = f"pool {answer.pool}" if answer.pool else ""
    price = f"{usd(answer.usd_per_hour * HOURS_A_MONTH)} a month" if answer.usd_per_hour else ""
    say(answer.node, "bold")
    say(", ".join(filter(None, (answer.instance, answer.instance_type, answer.zone, where, price))))
    if answer.use:
        requested = f"{share(answer.use.cpu)} of its CPU and {share(answer.use.memory)} of its memory"
        say(f"Pods request {requested}. A drain would evict {counted(answer.pods, 'pod')}.")
    say()
    if answer.cause:
        say(f"{PHASES[answer.phase]}: {CAUSES[answer.cause]}.", "bold")
    if answer.kept:
        say(f"It {'waits' if answer.cause else 'stays'}{_reason(answer.kept, now)}.", "bold")
    elif not answer.cause:
        say("The plan has no verdict on it yet.", "bold")
    if answer.kept and answer.kept.hold is Hold.BUSY and answer.threshold is not None:
        sooner = ", or sooner if consolidation finds its pods cheaper room" * answer.consolidates
        say(f"It may go once that is below {share(answer.threshold)}{sooner}.")
    if answer.also:
        say("It would also stay")
    for kept in answer.also[:MOST_REASONS]:
        say(_reason(kept, now).strip(), indent=2)
    if len(answer.also) > MOST_REASONS:
        say(f"and for {len(answer.also) - MOST_REASONS} more reasons, which `-o json` lists", indent=2)


def _reason(kept: Kept, now: float) -> str:
    until = f" until {moment(kept.until, now)}," if kept.until else ""
    return f"{until} because {kept.detail or kept.hold}"


def _verdict_rows(verdicts: Sequence[Verdict]) -> list[tuple[str, str, str, str]]:
    """Zones that answer alike share a row, and so do types that answer alike in the same zones."""
    zones = defaultdict(list)
    for each in sorted(verdicts, key=lambda each: (each.obstacle is not None, each.pool, each.usd_per_hour)):
        kind = "/".join(each.instance_types) + " spot" * (each.market == "spot")
        zones[each.pool, kind, each.detail].append(each.zone.rpartition("-")[2])
    kinds = defaultdict(list)
    for (pool, kind, detail), its_zones in zones.items():
        kinds[pool, " ".join(sorted(its_zones)), detail].append(kind)
    return [(pool, listed(its_kinds), where, detail) for (pool, where, detail), its_kinds in kinds.items()]
