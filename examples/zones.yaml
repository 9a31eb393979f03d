# Each database pod is pinned to its volume's zone, so a failed node is replaced in that same zone.
region: eu-west-1
zones: [a, b, c]
duration: 45m

pools:
  data: {instanceTypes: [r6i.large], minSize: 3, maxSize: 6}

settings:
  scale-down-unready-time: 8m

manifests: [manifests/database.yaml]

changes:
  - {at: 10m, failNodes: {zone: b}}
