"""Generated HorizontalPodAutoscalers, each with its pods and with the readings of several syncs."""

from dataclasses import dataclass
from random import Random

from reconciler.core.horizontal.proposals import Measured, Observation
from tests.support.metrics_api import custom_metric, external_metric, pod_metrics, timestamp

SYNCS = 5
SHORT_SECONDS = 1  # Such a window or period has run out by the next sync,
LONG_SECONDS = 900  # and such a one never does.
WINDOW_SECONDS = 15
CONTAINERS = ("main", "proxy")
UNITS = {"cpu": 1, "memory": 1000 * 2**20}  # In thousandths.
RATIOS = (0.05, 0.3, 0.6, 0.85, 0.9, 0.95, 1, 1.05, 1.1, 1.15, 1.4, 2, 3.5, 8)


@dataclass
class Replica:
    name: str
    requests: dict  # By container, in units.
    sidecar: bool
    state: dict  # Fields of `Measured`.

    def request(self, resource, container):
        amounts = [amount for name, amount in self.requests.items() if container in ("", name)]
        return None if None in amounts else sum(amounts) * UNITS[resource]

    def manifest(self, app):
        main, proxy = (
            {"name": name, "image": "none", "resources": {"requests": _quantities(amount) if amount else {}}}
            for name, amount in self.requests.items()
        )
        sidecar = {"containers": [main], "initContainers": [proxy | {"restartPolicy": "Always"}]}
        return {
            "metadata": {"name": self.name, "labels": {"app": app}, "finalizers": ["example.com/stay"]},
            "spec": sidecar if self.sidecar else {"containers": [main, proxy]},
        }

    def status(self):
        state = self.state
        ready = {
            "type": "Ready",
            "status": str(state["ready"]),
            "lastTransitionTime": timestamp(state["ready_changed_at"]),
        }
        return {"phase": state["phase"], "startTime": timestamp(state["started_at"]), "conditions": [ready]}


class Case:
    def __init__(self, name, began_at):
        self.name, self._began_at, self._random = name, began_at, Random(name)
        random = self._random
        self.pods = [self._replica(index) for index in range(random.choice((0, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7)))]
        self.replicas = max(len(self.pods) + random.choice((0, 0, 0, 1, -1, 5)), 1)
        self.existing = max(self.replicas + random.choice((0, 0, 0, -1, 2)), 1)
        sources = [random.choice(("Resource", "ContainerResource")), "Pods", "Object", "External"]
        sources = random.sample(sources, random.choice((1, 1, 1, 2, 2, 3)))
        if random.random() < 0.25:
            sources = [random.choice(("Resource", "ContainerResource"))]
        least = random.choice((1, 1, 1, 2, 3))
        spec = {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
            "minReplicas": least,
            "maxReplicas": least + random.choice((2, 10, 30, 100, 100)),
            "metrics": [self._metric(source) for source in sources],
        }
        if random.random() < 0.7:
            spec["behavior"] = {"scaleUp": self._rules(), "scaleDown": self._rules()}
        self.manifest = {"kind": "HorizontalPodAutoscaler", "metadata": {"name": name}, "spec": spec}

    def deployment(self):
        labels = {"app": self.name}
        template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "none"}]}}
        spec = {"replicas": self.replicas, "selector": {"matchLabels": labels}, "template": template}
        return {"metadata": {"name": self.name}, "spec": spec}

    def readings(self, metric, sync):
        """What the metrics API answers, and the same as Tidepool's algorithm takes it."""
        random = Random(f"{self.name} {metric.source} {sync}")
        ratio, fails = random.choice(RATIOS), random.random() < 0.06
        if not metric.per_pod:
            pods = [Measured(**pod.state) for pod in self.pods]
            total = round(ratio * metric.target * (self.existing if metric.target_type == "AverageValue" else 1))
            if metric.source == "Object":
                items = [custom_metric("Service", self.name, metric.name, f"{total}m")]
            else:
                items = [external_metric(metric.name, f"{part}m") for part in (total // 3, total - total // 3)]
            return (None, Observation(pods)) if fails else (items, Observation(pods, total))
        items, pods, spread = [], [], random.choice((0, 0.4))
        for pod in self.pods:
            sampled = not fails and random.random() > 0.15
            item, value = self._sample(metric, pod, ratio * (1 + random.uniform(-spread, spread)))
            items += [item] * sampled
            request = pod.request(metric.name, metric.container) if metric.is_resource else None
            window_began_at = self._began_at - WINDOW_SECONDS
            pods.append(
                Measured(
                    value=value if sampled else None, request=request, window_began_at=window_began_at, **pod.state
                )
            )
        return items, Observation(pods)

    def _sample(self, metric, pod, ratio):
        if not metric.is_resource:
            value = round(ratio * metric.target)
            return custom_metric("Pod", pod.name, metric.name, f"{value}m"), value
        on_target = metric.target
        if metric.target_type == "Utilization":
            on_target *= (pod.request(metric.name, metric.container) or 100) / 100
        value = round(ratio * on_target)
        if metric.container:
            parts = dict.fromkeys(CONTAINERS, 7) | {metric.container: value}
        else:
            parts = dict(zip(CONTAINERS, (value - value // 4, value // 4), strict=True))
        usage = {container: {metric.name: f"{part}m"} for container, part in parts.items()}
        return pod_metrics(pod.name, usage, at=self._began_at, window=f"{WINDOW_SECONDS}s"), value

    def _replica(self, index):
        random = self._random
        age = random.choice((60, 3600))
        state = {
            "phase": random.choices(("Running", "Pending", "Failed", "Succeeded"), (82, 12, 4, 2))[0],
            "terminating": random.random() < 0.06,
            "started_at": self._began_at - age,
            "ready_changed_at": self._began_at - random.choice((age - 10, age - 10, age - 40, 5)),
        }
        state["ready"] = state["phase"] == "Running" and random.random() < 0.85
        requests = {"main": random.choice((200, 200, 350)), "proxy": None if random.random() < 0.03 else 50}
        return Replica(f"{self.name}-{index}", requests, random.random() < 0.3, state)

    def _metric(self, source):
        random = self._random
        if "Resource" in source:
            name = random.choice(("cpu", "cpu", "memory"))
            target = random.choice(
                [{"type": "Utilization", "averageUtilization": percent} for percent in (50, 70, 130)]
                + [{"type": "AverageValue", "averageValue": _quantities(120)[name]}] * 2
            )
            part = {"name": name, "target": target}
            if source == "Resource":
                return {"type": source, "resource": part}
            return {"type": source, "containerResource": part | {"container": random.choice(CONTAINERS)}}
        amount = random.choice(("30", "1500m", "2k"))
        targets = [{"type": "AverageValue", "averageValue": amount}, {"type": "Value", "value": amount}]
        part = {"metric": {"name": self.name}, "target": targets[0] if source == "Pods" else random.choice(targets)}
        if source == "Object":
            part["describedObject"] = {"apiVersion": "v1", "kind": "Service", "name": self.name}
        return {"type": source, source.lower(): part}

    def _rules(self):
        random = self._random
        policies = [
            {
                "type": unit,
                "value": random.choice(values),
                "periodSeconds": random.choice((SHORT_SECONDS, LONG_SECONDS)),
            }
            for unit, values in random.choices((("Pods", (1, 2, 5)), ("Percent", (10, 30, 50, 100, 250))), k=2)
        ]
        optional = {
            "stabilizationWindowSeconds": random.choice((0, 0, SHORT_SECONDS, LONG_SECONDS)),
            "selectPolicy": random.choice(("Max", "Max", "Min", "Min", "Disabled")),
            "tolerance": random.choice(("0", "0.05", "0.5")),
        }
        given = {key: value for key, value in optional.items() if random.random() < 0.7}
        return given | {"policies": policies[: random.choice((1, 2, 2))]}


def _quantities(units):
    return {"cpu": f"{units}m", "memory": f"{units}Mi"}
