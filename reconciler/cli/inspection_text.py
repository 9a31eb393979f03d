"""What `status`, `cost` and `check` print."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from reconciler.cli.audit import Audit
from reconciler.cli.explain_text import print_backoffs
from reconciler.cli.printing import MOST_ROWS, heading, say, say_rest, share, short_table, span, table, usd
from reconciler.core.insight.cost import Cost
from reconciler.core.insight.sight import Use
from reconciler.core.insight.status import Figures, PoolStatus, Status
from reconciler.core.vertical.savings import HOURS_A_MONTH
from reconciler.model.phrases import counted, listed

STYLES = {"error": "bold red", "warning": "bold yellow", "advice": "bold"}


def print_status(status: Status, now: float) -> None:
    others = f", {status.unmanaged_nodes} in no pool" if status.unmanaged_nodes else ""
    health = "healthy" if status.healthy else "unhealthy, so no node is removed"
    pending = "" if status.pending_pods is None else f" {counted(status.pending_pods, 'pod')} pending."
    say(f"The cluster is {health}: {status.ready_nodes} of {counted(status.nodes, 'node')} Ready{others}.{pending}")
    if status.stuck_pods:
        say(f"No group can help {listed(status.stuck_pods)}. `tidepool explain pod NAME` says why.")
    say()
    numbers = ("NODES", "READY", "MIN", "MAX", "CPU", "MEMORY")
    table(("POOL", "ZONE", *numbers, "NOTES"), (row for pool in status.pools for row in _rows(pool)), numbers=numbers)
    print_backoffs(status.backoffs, now)
    if status.departures:
        heading("Nodes that are going")
        going = [(d.node, d.cause, d.phase, d.waits_for.detail if d.waits_for else "") for d in status.departures]
        short_table(("NODE", "CAUSE", "PHASE", "WAITS BECAUSE"), going)
    if status.activities:
        heading("Recent scaling activity")
        recent = [(span(now - a.at), a.group, a.status, a.message or a.description) for a in status.activities]
        table(("AGE", "GROUP", "STATUS", "WHAT"), recent, numbers=("AGE",))


def print_cost(cost: Cost) -> None:
    rows = [(p.name, p.nodes, p.spot_nodes, *_shares(p.use), *_money(p.usd_per_hour)) for p in cost.pools]
    nodes, spot = sum(p.nodes for p in cost.pools), sum(p.spot_nodes for p in cost.pools)
    numbers = ("NODES", "SPOT", "CPU", "MEMORY", "AN HOUR", "A MONTH")
    table(("POOL", *numbers), [*rows, ("In all", nodes, spot, "", "", *_money(cost.usd_per_hour))], numbers=numbers)
    say()
    if least := cost.lower_bound_usd_per_hour:
        gap = max(cost.usd_per_hour - least, 0)
        say(f"No packing of these pods on these pools costs less than {_monthly(least)} a month.")
        say(f"The bill is {_monthly(gap)} above that, or {share(gap / least)}.")
    else:
        say("The pools run no pods but DaemonSets, so the lower bound is nothing.")
    if cost.unmanaged_nodes:
        say(f"This leaves out {counted(cost.unmanaged_nodes, 'node')} in no pool.")
    if cost.blockers:
        heading("What keeps nodes that might go")
        kept = [(_monthly(b.usd_per_hour), listed(b.nodes), b.detail or b.hold) for b in cost.blockers]
        short_table(("A MONTH", "NODES", "BECAUSE"), kept, numbers=("A MONTH",))


def print_audit(audit: Audit) -> None:
    """Findings that have the same fix are listed together."""
    counts = Counter(finding.severity for finding in audit.findings)
    found = [counted(counts[each], each) for each in ("error", "warning") if counts[each]]
    found += [f"{counted(counts['advice'], 'piece')} of advice"] * bool(counts["advice"])
    partly = "" if audit.complete else ", in part"
    checked = f"{counted(audit.groups, 'group')} and {counted(audit.pods, 'pod')}{partly}"
    say(f"Checked {checked}: {', '.join(found) or 'nothing to fix'}.")
    for (severity, check, fix), alike in groupby(audit.findings, lambda each: (each.severity, each.check, each.fix)):
        findings = list(alike)
        say()
        say(f"{severity.upper()} {check}", STYLES[severity])
        for finding in findings[:MOST_ROWS]:
            say(f"{finding.subject}: {finding.problem}", indent=2)
        say_rest(findings, indent=2)
        say(f"Fix: {fix}", "green", indent=2)


def _rows(pool: PoolStatus) -> Iterator[tuple[object, ...]]:
    notes = ["being deleted"] * pool.retiring + ["fixed size"] * (not pool.autoscaling) + pool.unusable
    if outdated := pool.total.outdated:
        notes.append(f"rollout: {outdated} to replace" if pool.rolls else f"{outdated} outdated")
    if len(pool.zones) == 1:
        yield pool.name, _zone(*pool.zones), *_figures(pool.total), ", ".join(_notes(pool.total) + notes)
        return
    yield pool.name, "all", *_figures(pool.total), ", ".join(notes)
    for zone, figures in pool.zones.items():
        yield "", _zone(zone), *_figures(figures), ", ".join(_notes(figures))


def _zone(zones: str) -> str:
    return f"{zones.count(',') + 1} zones" if "," in zones else zones


def _figures(figures: Figures) -> tuple[object, ...]:
    return figures.size, figures.ready, figures.min_size, figures.max_size, *_shares(figures.use)


def _notes(figures: Figures) -> list[str]:
    counts = {"coming": figures.coming, "unready": figures.unready, "going": figures.going}
    return [f"{count} {what}" for what, count in counts.items() if count] + ["backing off"] * bool(figures.backing_off)


def _shares(use: Use | None) -> tuple[str, str]:
    return (share(use.cpu), share(use.memory)) if use else ("-", "-")


def _money(usd_per_hour: float) -> tuple[str, str]:
    return f"${usd_per_hour:,.3f}", _monthly(usd_per_hour)


def _monthly(usd_per_hour: float) -> str:
    return usd(usd_per_hour * HOURS_A_MONTH)
