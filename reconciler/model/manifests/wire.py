"""What objects of every kind have in common: metadata, quantities and selectors."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from datetime import datetime
from functools import lru_cache
from typing import TypeVar, cast

from msgspec import Struct

from reconciler.model.names import NODE_NAME
from reconciler.model.quantities import LARGEST_AMOUNT, parse_amount
from reconciler.model.selectors import NOTHING, Operator, Requirement, Selector, selector_of

AUTOSCALER = "cluster-autoscaler.kubernetes.io/"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"

H = TypeVar("H", bound=Hashable)
Quantities = Mapping[str, str | int | float]
Warn = Callable[[str], None]


class Wire(Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    """Part of an object as the API server sends it."""


class Present(Wire, frozen=True):
    """A part that matters only by being there."""


class Identity(Wire, frozen=True):
    name: str = ""
    namespace: str = "default"
    uid: str = ""
    resource_version: str = ""

    @property
    def key(self) -> str:
        """For a namespaced object."""
        return f"{self.namespace}/{self.name}"


class Metadata(Identity, frozen=True):
    labels: Mapping[str, str] = {}
    annotations: Mapping[str, str] = {}
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None


class Object(Wire, frozen=True):
    metadata: Metadata


class Expression(Wire, frozen=True):
    key: str
    operator: Operator = "In"
    values: tuple[str, ...] | None = None


class LabelSelector(Wire, frozen=True):
    match_labels: Mapping[str, str] = {}
    match_expressions: tuple[Expression, ...] = ()


class NodeSelectorTerm(Wire, frozen=True):
    match_expressions: tuple[Expression, ...] = ()
    match_fields: tuple[Expression, ...] = ()


class NodeSelector(Wire, frozen=True):
    node_selector_terms: tuple[NodeSelectorTerm, ...] | None = None


@lru_cache(maxsize=65_536, typed=True)
def _first_seen(value: Hashable) -> Hashable:
    return value


def shared(value: H) -> H:
    """The one copy of an equal value seen lately. The cache is bounded, so compare with `==`, never `is`."""
    return cast(H, _first_seen(value))


def epoch_seconds(moment: datetime | None) -> float:
    return moment.timestamp() if moment else 0.0


def amounts(quantities: Quantities) -> dict[str, int]:
    return {name: min(parse_amount(name, quantity), LARGEST_AMOUNT) for name, quantity in quantities.items()}


def switch(name: str, text: str | None, *, if_malformed: bool, warn: Warn) -> bool | None:
    """An annotation that should be "true" or "false"; `None` when it is absent."""
    if text is None:
        return None
    if text in ("true", "false"):
        return text == "true"
    warn(f'annotation {name} is {text!r}, not "true" or "false"; taken as "{str(if_malformed).lower()}"')
    return if_malformed


def canonical(requirements: Iterable[Requirement]) -> Selector:
    """One spelling for each selector, so that equal ones make equal shapes."""
    return tuple(sorted(set(requirements), key=lambda one: (one.key, one.operator, one.values)))


def requirements(expressions: Iterable[Expression]) -> list[Requirement]:
    return [Requirement(one.key, one.operator, tuple(sorted(one.values or ()))) for one in expressions]


def label_selector(selector: LabelSelector | None) -> Selector:
    if selector is None:
        return NOTHING
    return canonical([*selector_of(selector.match_labels), *requirements(selector.match_expressions)])


def node_terms(required: NodeSelector | None, labels: Mapping[str, str]) -> tuple[Selector, ...]:
    """The alternatives that a node affinity allows, each with `labels` required too."""
    always = selector_of(labels)
    if required is None:
        return (always,)
    terms = [
        [*requirements(term.match_expressions), *map(_on_node_name, term.match_fields)]
        for term in required.node_selector_terms or ()
    ]
    return tuple(canonical([*always, *term]) for term in terms if term) or (NOTHING,)


def _on_node_name(field: Expression) -> Requirement:
    if field.key != "metadata.name":
        raise ValueError(f"matchFields can select only on metadata.name, not {field.key!r}")
    return Requirement(NODE_NAME, field.operator, field.values or ())
