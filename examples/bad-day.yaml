# New nodes in one zone never join, a pod asks for more than any node has, and the reconciler dies during a drain.
duration: 50m

pools:
  web: {instanceTypes: [m6i.xlarge], maxSize: 12}

settings:
  max-node-provision-time: 4m

changes:
  - {at: 1m, breakBoot: {zone: c}}
  - {at: 2m, scale: {shop: 24}}
  - at: 12m
    apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: giant}
      spec:
        containers:
          - {name: giant, image: giant, resources: {requests: {memory: 64Gi}}}
  - {at: 14m, delete: giant}
  - {at: 20m, scale: {shop: 6}}
  - {at: 30m45s, killReconciler: 1m}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: 4
  selector: {matchLabels: {app: shop}}
  template:
    metadata:
      labels: {app: shop}
      annotations: {simulation.tidepool.io/stop-time: 25s}
    spec:
      containers:
        - {name: shop, image: shop, resources: {requests: {cpu: 900m, memory: 2Gi}}}
