# Pods that ask for far less than they use. A VPA raises them in place, and a node is bought for those that do not fit.
duration: 30m

pools:
  web:
    instanceTypes: [m6i.large]
    maxSize: 5

nodes: {web: 1}

loads:
  nginx: {cpu: 2, memory: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: nginx}
spec:
  replicas: 4
  selector: {matchLabels: {app: nginx}}
  template:
    metadata: {labels: {app: nginx}}
    spec:
      containers:
        - {name: nginx, image: nginx, resources: {requests: {cpu: 50m, memory: 50Mi}}}
---
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata: {name: nginx}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: nginx}
  updatePolicy: {updateMode: Auto}
