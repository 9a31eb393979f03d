"""What Kubernetes accepts as a node's label or taint."""

import re

from reconciler.model.nodes import Taint

EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")

_WORD = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?"
_KEY = rf"(?:(?=[^/]{{1,253}}/){_DNS_LABEL}(?:\.{_DNS_LABEL})*/)?{_WORD}"
_WORD_RULE = "up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"


def is_dns_label(text: str) -> bool:
    return re.fullmatch(_DNS_LABEL, text) is not None


def check_label(key: str, value: str) -> None:
    if not re.fullmatch(_KEY, key):
        raise ValueError(f"{key!r} is not a valid key; use {_WORD_RULE}, after an optional prefix like example.com/")
    if value and not re.fullmatch(_WORD, value):
        raise ValueError(f"{value!r} is not a valid value; use {_WORD_RULE}")


def kubelet_may_set(key: str) -> bool:
    """Kubernetes keeps its own domains from kubelets, but for two. The labels that it sets itself are left aside."""
    domain = "." + key.rpartition("/")[0]
    return not domain.endswith((".kubernetes.io", ".k8s.io")) or domain.endswith(
        (".node.kubernetes.io", ".kubelet.kubernetes.io")
    )


def parse_taint(text: str) -> Taint:
    """Read `key=value:Effect` or `key:Effect`, as kubectl does."""
    pair, _, effect = text.strip().rpartition(":")
    if not pair or effect not in EFFECTS:
        raise ValueError(f"{text!r} is not a taint; write key=value:Effect, with one of {', '.join(EFFECTS)}")
    key, _, value = pair.partition("=")
    check_label(key, value)
    return Taint(key, value, effect)
