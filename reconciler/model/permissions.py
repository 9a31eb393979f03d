"""Every IAM action that the reconciler can call. The components build its policy from these."""

# These take no resource and no tag condition.
READ_ACTIONS = (
    "autoscaling:DescribeAutoScalingGroups",
    "autoscaling:DescribeLaunchConfigurations",
    "autoscaling:DescribeScalingActivities",
    "ec2:DescribeInstanceTypes",
    "ec2:DescribeLaunchTemplateVersions",
    "ec2:DescribeSpotPriceHistory",
    "eks:DescribeNodegroup",
    "pricing:GetProducts",
)

# These act on one group, so a policy can limit them by its tags.
GROUP_ACTIONS = (
    "autoscaling:LaunchInstances",
    "autoscaling:SetDesiredCapacity",
    "autoscaling:SetInstanceProtection",
    "autoscaling:TerminateInstanceInAutoScalingGroup",
)
