# Spot runs out in every zone, so the pool falls back to on-demand. Then AWS takes a spot node back.
duration: 45m

pools:
  workers: {instanceTypes: [c6i.xlarge, c6a.xlarge], market: spot-with-fallback, maxSize: 20}

changes:
  - {at: 5m, soldOut: {market: spot}}
  - {at: 6m, scale: {encoder: 12}}
  - {at: 15m, reclaimNodes: {market: spot, count: 1}}
  - {at: 20m, restock: {market: spot}}
  - {at: 35m, scale: {encoder: 16}}

manifests:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: encoder}
    spec:
      replicas: 6
      selector: {matchLabels: {app: encoder}}
      template:
        metadata: {labels: {app: encoder}}
        spec:
          containers:
            - {name: encoder, image: encoder, resources: {requests: {cpu: 1800m, memory: 2Gi}}}
