# Requests a second, from a CSV file. Look-ahead serves the lunch rush, and headroom the sudden step at 1:20.
duration: 2h

pools:
  web:
    instanceTypes: [m6i.xlarge]
    maxSize: 20
    headroom: {pods: 4, cpu: 900m, memory: 1Gi}

nodes: {web: 2}

loads:
  orders: {requests: lunch.csv}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: orders}
spec:
  replicas: 4
  selector: {matchLabels: {app: orders}}
  template:
    metadata: {labels: {app: orders}}
    spec:
      containers:
        - {name: orders, image: orders, resources: {requests: {cpu: 900m, memory: 1Gi}}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: orders}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: orders}
  minReplicas: 2
  maxReplicas: 40
  metrics:
    - type: Pods
      pods: {metric: {name: requests}, target: {type: AverageValue, averageValue: 100}}
  behavior:
    scaleDown:
      policies: [{type: Percent, value: 25, periodSeconds: 60}]
