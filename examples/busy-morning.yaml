# A shop's busy morning: a rush, a batch of reports, a zone that sells out, and the calm afterwards.
duration: 75m

pools:
  system: {instanceTypes: [m6i.large], minSize: 2, maxSize: 4, taints: ["CriticalAddonsOnly=true:NoSchedule"]}
  web: {instanceTypes: [m6i.xlarge, c6i.xlarge], maxSize: 30, labels: {tier: web}}
  batch: {instanceTypes: [m6i.2xlarge, m6a.2xlarge], market: spot, maxSize: 50, taints: ["batch=true:NoSchedule"]}

nodes: {web: 3}

changes:
  - {at: 5m, scale: {shop: 28}}
  - {at: 11m, soldOut: {pool: batch, zone: a}}
  - at: 12m
    apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: reports}
      spec:
        parallelism: 12
        completions: 12
        template:
          metadata:
            annotations: {simulation.tidepool.io/run-time: 12m}
          spec:
            restartPolicy: Never
            nodeSelector: {tidepool.io/pool: batch}
            tolerations: [{key: batch, operator: Exists}]
            containers:
              - {name: reports, image: reports, resources: {requests: {cpu: 2500m, memory: 8Gi}}}
  - {at: 20m, scale: {shop: 40}}
  - {at: 45m, scale: {shop: 12}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: 10
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      nodeSelector: {tier: web}
      containers:
        - {name: shop, image: shop, resources: {requests: {cpu: 900m, memory: 1536Mi}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: shop}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: shop}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: add-ons, namespace: kube-system}
spec:
  replicas: 2
  selector: {matchLabels: {app: add-ons}}
  template:
    metadata: {labels: {app: add-ons}}
    spec:
      nodeSelector: {tidepool.io/pool: system}
      tolerations: [{key: CriticalAddonsOnly, operator: Exists}]
      containers:
        - {name: add-ons, image: add-ons, resources: {requests: {cpu: 1200m, memory: 2Gi}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs, namespace: kube-system}
spec:
  selector: {matchLabels: {app: logs}}
  template:
    metadata: {labels: {app: logs}}
    spec:
      tolerations: [{operator: Exists}]
      containers:
        - {name: logs, image: logs, resources: {requests: {cpu: 100m, memory: 128Mi}}}
