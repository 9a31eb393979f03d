# A pool grows for a Deployment, and shrinks when it is scaled back.
duration: 40m

pools:
  web: {instanceTypes: [m6i.large], minSize: 1, maxSize: 10}

changes:
  - {at: 2m, scale: {shop: 10}}
  - {at: 15m, scale: {shop: 2}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 2
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      containers:
        - name: shop
          image: shop
          resources:
            requests: {cpu: 900m, memory: 1Gi}
