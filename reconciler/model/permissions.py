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
    "autoscaling:CompleteLifecycleAction",
    "autoscaling:LaunchInstances",
    "autoscaling:SetDesiredCapacity",
    "autoscaling:SetInstanceProtection",
    "autoscaling:TerminateInstanceInAutoScalingGroup",
)

# Never called, but AWS asks them of whoever calls LaunchInstances. A policy can limit them by the template's tags.
FLEET_ACTIONS = ("ec2:CreateFleet",)

# As GROUP_ACTIONS, and also by `aws:TagKeys`: the reconciler writes no tag but `lifecycle.REPORT_TAG`.
REPORT_ACTIONS = ("autoscaling:CreateOrUpdateTags",)

# These act on the interruption queue.
QUEUE_ACTIONS = ("sqs:DeleteMessage", "sqs:GetQueueUrl", "sqs:ReceiveMessage")

# Not the reconciler's: whoever runs `tidepool pool` needs these, and the first of READ_ACTIONS.
OPERATOR_ACTIONS = ("autoscaling:CreateOrUpdateTags", "autoscaling:DeleteTags")

# Nor these: whoever runs `tidepool check` needs them, and READ_ACTIONS. They change nothing.
CHECK_ACTIONS = (
    "autoscaling:DescribePolicies",
    "autoscaling:DescribeScheduledActions",
    "eks:DescribePodIdentityAssociation",
    "eks:ListPodIdentityAssociations",
    "iam:SimulatePrincipalPolicy",
)
