"""The stand-in's Auto Scaling groups, and how AWS would describe them."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from tests.support.aws.machines import SPOT_SHARE_OF_PRICE, USD_PER_HOUR

REGION = "us-east-1"
ZONES = [REGION + letter for letter in "abc"]


@dataclass
class Instance:
    id: str
    launched_at: float
    instance_type: str
    template_version: int
    protected: bool = False
    terminating_since: float | None = None
    held: bool = False  # It is terminating, and waits at its group's hook.
    state: str = "InService"  # Until it is terminating.


@dataclass
class Group:
    name: str
    instance_type: str  # What it launches.
    zone: str
    min_size: int = 0
    max_size: int = 10
    desired: int = 0
    labels: dict = field(default_factory=dict)  # What its kubelets register with, whatever the tags say.
    taints: list = field(default_factory=list)
    tags: dict = field(default_factory=dict)
    spot: bool = False
    sold_out: bool = False
    never_joins: bool = False
    restocks_on_withdrawal: bool = False  # The launches land just before the call that withdraws them.
    protects_new_instances: bool = False
    hook: str = ""  # The name of its termination hook.
    template_version: int = 1
    version_alias: str = ""  # $Latest or $Default, in place of the version's number.
    template_data: dict | None = field(default_factory=dict)  # More LaunchTemplateData. None if it was deleted.
    launch_configuration: bool = False  # In place of a launch template.
    overrides: list = field(default_factory=list)  # Any make it a mixed instances policy.
    distribution: dict = field(default_factory=dict)  # More InstancesDistribution.
    described: dict = field(default_factory=dict)  # Replaces fields of its description, such as AvailabilityZones.
    instances: list = field(default_factory=list)
    policies: list = field(default_factory=list)
    schedules: list = field(default_factory=list)
    activities: list = field(default_factory=list)
    failed_at: float = 0.0

    @property
    def live(self):
        return [instance for instance in self.instances if instance.terminating_since is None]

    @property
    def size(self):
        return max(self.desired, len(self.live))

    @property
    def usd_per_hour(self):
        return USD_PER_HOUR[self.instance_type] * (SPOT_SHARE_OF_PRICE if self.spot else 1)

    def source(self, version):
        """How a group or an instance names what it launches from."""
        if self.launch_configuration:
            return {"LaunchConfigurationName": f"{self.name}@{version}"}
        names = {"LaunchTemplateId": f"lt-{self.name}", "LaunchTemplateName": self.name}
        return {"LaunchTemplate": names | {"Version": str(version)}}

    def describe(self):
        arn = f"arn:aws:autoscaling:{REGION}:123456789012:autoScalingGroup:0:autoScalingGroupName/{self.name}"
        return {
            "AutoScalingGroupName": self.name,
            "AutoScalingGroupARN": arn,
            **self._describe_source(),
            "MinSize": self.min_size,
            "MaxSize": self.max_size,
            "DesiredCapacity": self.desired,
            "DefaultCooldown": 300,
            "AvailabilityZones": [self.zone],
            "VPCZoneIdentifier": f"subnet-{self.zone}",
            "HealthCheckType": "EC2",
            "CreatedTime": datetime(2026, 1, 1, tzinfo=UTC),
            "SuspendedProcesses": [],
            "NewInstancesProtectedFromScaleIn": self.protects_new_instances,
            "Tags": [{"ResourceId": self.name, "Key": key, "Value": value} for key, value in self.tags.items()],
            "Instances": [self._describe_instance(instance) for instance in self.instances],
            **self.described,
        }

    def _describe_source(self):
        source = self.source(self.version_alias or self.template_version)
        if not self.overrides:
            return source
        distribution = {"OnDemandBaseCapacity": 0, "OnDemandPercentageAboveBaseCapacity": 0 if self.spot else 100}
        template = {"LaunchTemplateSpecification": source["LaunchTemplate"], "Overrides": self.overrides}
        policy = {"LaunchTemplate": template, "InstancesDistribution": distribution | self.distribution}
        return {"MixedInstancesPolicy": policy}

    def _describe_instance(self, instance):
        return self.source(instance.template_version) | {
            "InstanceId": instance.id,
            "InstanceType": instance.instance_type,
            "AvailabilityZone": self.zone,
            "LifecycleState": "Terminating" + ":Wait" * instance.held if instance.terminating_since else instance.state,
            "HealthStatus": "Healthy",
            "ProtectedFromScaleIn": instance.protected,
        }
