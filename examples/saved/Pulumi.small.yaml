config:
  aws:region: us-east-1
  tidepool:cluster: {name: shop, version: "1.36", zones: [a, b]}
  tidepool:pools:
    system: {instanceTypes: [m6i.large], minSize: 2, maxSize: 4}
    batch: {instanceTypes: [m6i.2xlarge], market: spot, maxSize: 10, taints: ["batch=true:NoSchedule"]}
