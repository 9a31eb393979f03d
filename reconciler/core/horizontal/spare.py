"""Room for pods that do not exist. It is booked after all real demand and afresh on each pass, so it never
stands in a real pod's way, is never nominated, and is never reported as pending."""

from collections.abc import Mapping

from reconciler.core import spare_seat
from reconciler.core.demand import Demand, in_order
from reconciler.core.draft import Draft
from reconciler.core.horizontal import headroom
from reconciler.core.limits import Limits
from reconciler.core.offers import offers_of
from reconciler.core.purchase import Purchase
from reconciler.core.scale_up import launches_for
from reconciler.core.situation import Situation
from reconciler.model.plan import Launch
from reconciler.model.pods import Shape

PURPOSES = {headroom.NAMESPACE: "headroom", spare_seat.NAMESPACE: "a spare seat in a large burst"}


def buy_spare_room(situation: Situation, demand: Demand) -> list[Launch]:
    """For a pass that has booked the real demand, and launches nothing for it."""
    if not demand.spare:
        return []
    real = {shape: count for shape, count in demand.counts.items() if shape not in situation.memory.hopeless}
    draft = Draft(situation, demand, real)
    draft.settle()
    draft.left = {shape: demand.spare[shape] for shape in in_order(demand.spare)}
    draft.fill_all(draft.open_rows())
    if not draft.left:
        return []
    purpose = _purpose(draft.left)
    offers = [offer for roster in situation.fleet for offer in offers_of(situation, roster.group)]
    Purchase(draft, sorted(offers, key=lambda offer: offer.group.usd_per_hour), Limits(situation)).run()
    return launches_for(draft, {}, purpose)


def _purpose(short: Mapping[Shape, int]) -> str:
    kinds = (PURPOSES.get(shape.namespace, "replicas that an HPA is about to add") for shape in short)
    return " and ".join(sorted(set(kinds)))
