# The classic HPA walk-through: load on php-apache rises, pods and then nodes follow; the load stops, and both return.
duration: 40m

pools:
  web: {instanceTypes: [m7a.medium], minSize: 1, maxSize: 10}

loads:
  php-apache:
    cpu: {0s: 10m, 3m: 10m, 9m: 1, 15m: 1, 15m1s: 10m}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: php-apache}
spec:
  selector: {matchLabels: {run: php-apache}}
  template:
    metadata: {labels: {run: php-apache}}
    spec:
      containers:
        - name: php-apache
          image: hpa-example
          resources: {requests: {cpu: 200m}, limits: {cpu: 500m}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: php-apache}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: php-apache}
  minReplicas: 1
  maxReplicas: 10
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agents, namespace: kube-system}
spec:
  selector: {matchLabels: {app: agents}}
  template:
    metadata: {labels: {app: agents}}
    spec:
      containers:
        - {name: agents, image: agents, resources: {requests: {cpu: 150m, memory: 128Mi}}}
