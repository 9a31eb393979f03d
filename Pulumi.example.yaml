# Add this to Pulumi.<stack>.yaml. docs/configuration.md lists every key.
config:
  aws:region: us-east-1
  tidepool:cluster: {name: demo, version: "1.36", zones: 3}
  tidepool:pools:
    system: {instanceTypes: [m6i.large], minSize: 2, maxSize: 4}
    web: {instanceTypes: [m6i.xlarge, c6i.xlarge], minSize: 0, maxSize: 30, labels: {tier: web}}
    batch: {instanceTypes: [m6i.2xlarge, m6a.2xlarge], market: spot, maxSize: 50, taints: ["batch=true:NoSchedule"]}
