"""CustomResourceDefinitions for the VPA's API, for clusters that have none."""

from collections.abc import Iterable
from typing import Any

from reconciler.model.manifests.kinds import Kind
from reconciler.model.manifests.vertical import VPAS
from reconciler.model.manifests.vertical_history import CHECKPOINTS
from reconciler.model.vertical import GROUP, Mode
from reconciler.model.vertical_sizing import SCALED

Schema = dict[str, Any]


def _object(*required: str, **properties: Schema) -> Schema:
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


def _list(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _one_of(choices: Iterable[str]) -> Schema:
    return {"type": "string", "enum": list(choices)}


_TEXT: Schema = {"type": "string"}
_INTEGER: Schema = {"type": "integer"}
_TIME: Schema = {"type": "string", "format": "date-time", "nullable": True}
_AMOUNTS: Schema = {"type": "object", "additionalProperties": {"x-kubernetes-int-or-string": True}}
_RESOURCES = _list(_one_of(SCALED))

_VPA_SPEC = _object(
    "targetRef",
    targetRef=_object("kind", "name", apiVersion=_TEXT, kind=_TEXT, name=_TEXT),
    recommenders=_list(_object("name", name=_TEXT)),
    updatePolicy=_object(
        updateMode=_one_of(mode.value for mode in Mode),
        minReplicas=_INTEGER,
        evictionRequirements=_list(
            _object(
                "resources",
                "changeRequirement",
                resources=_RESOURCES,
                changeRequirement=_one_of(("TargetHigherThanRequests", "TargetLowerThanRequests")),
            )
        ),
    ),
    resourcePolicy=_object(
        containerPolicies=_list(
            _object(
                containerName=_TEXT,
                mode=_one_of(("Auto", "Off")),
                minAllowed=_AMOUNTS,
                maxAllowed=_AMOUNTS,
                controlledResources=_RESOURCES,
                controlledValues=_one_of(("RequestsAndLimits", "RequestsOnly")),
            )
        )
    ),
)
_VPA_STATUS = _object(
    recommendation=_object(
        containerRecommendations=_list(
            _object(
                containerName=_TEXT, target=_AMOUNTS, lowerBound=_AMOUNTS, upperBound=_AMOUNTS, uncappedTarget=_AMOUNTS
            )
        )
    ),
    conditions=_list(
        _object("type", "status", type=_TEXT, status=_TEXT, reason=_TEXT, message=_TEXT, lastTransitionTime=_TIME)
    ),
)
_TARGET = ".status.recommendation.containerRecommendations[0].target"
_VPA_COLUMNS = [
    {"name": "Mode", "type": "string", "jsonPath": ".spec.updatePolicy.updateMode"},
    {"name": "CPU", "type": "string", "jsonPath": f"{_TARGET}.cpu"},
    {"name": "Mem", "type": "string", "jsonPath": f"{_TARGET}.memory"},
    {
        "name": "Provided",
        "type": "string",
        "jsonPath": ".status.conditions[?(@.type=='RecommendationProvided')].status",
    },
    {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
]

_HISTOGRAM = _object(
    referenceTimestamp=_TIME,
    totalWeight={"type": "number"},
    bucketWeights={"type": "object", "additionalProperties": _INTEGER},
)
_CHECKPOINT = _object(
    spec=_object(vpaObjectName=_TEXT, containerName=_TEXT),
    status=_object(
        version=_TEXT,
        lastUpdateTime=_TIME,
        firstSampleStart=_TIME,
        lastSampleStart=_TIME,
        totalSamplesCount=_INTEGER,
        cpuHistogram=_HISTOGRAM,
        memoryHistogram=_HISTOGRAM,
    ),
)


def _definition(kind: Kind[Any], short_name: str, schema: Schema, **version: object) -> Schema:
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{kind.resource}.{GROUP}",
            # Required of every group under k8s.io.
            "annotations": {"api-approved.kubernetes.io": "unapproved, Tidepool's definition of the VPA's API"},
        },
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {"kind": kind.name, "plural": kind.resource, "shortNames": [short_name]},
            "versions": [
                {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}} | version
            ],
        },
    }


DEFINITIONS = (
    _definition(CHECKPOINTS, "vpacheckpoint", _CHECKPOINT),
    _definition(
        VPAS,
        "vpa",
        _object("spec", spec=_VPA_SPEC, status=_VPA_STATUS),
        subresources={"status": {}},
        additionalPrinterColumns=_VPA_COLUMNS,
    ),
)
