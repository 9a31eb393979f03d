# Prometheus alert rules for Tidepool. List this file under `rule_files`, or make it a PrometheusRule's `spec`.
groups:
  - name: tidepool
    rules:
      - alert: TidepoolHasNoLeader
        expr: absent(cluster_autoscaler_cluster_safe_to_autoscale)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica is planning, so no node is added or removed.
          description: Read the log of the tidepool Deployment. It may be down, or unable to take the Lease or list pods.

      - alert: TidepoolIsStalled
        expr: time() - max without (instance, pod) (cluster_autoscaler_last_activity{activity="main"}) > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The leader has not planned for over five minutes.
          description: Read its log, and restart it. A standby takes over.

      - alert: TidepoolClusterIsUnhealthy
        expr: cluster_autoscaler_cluster_safe_to_autoscale == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: So many nodes are unready that none is removed or repaired.
          description: "`tidepool status` shows which pools and zones they are in."

      - alert: TidepoolPodsStayPending
        expr: cluster_autoscaler_unschedulable_pods_count{type="unschedulable"} > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: Some pod has been unschedulable throughout the last 20 minutes.
          description: "`tidepool explain pod NAME` gives each pool's verdict."

      - alert: TidepoolGroupKeepsFailing
        expr: max by (node_group) (max_over_time(cluster_autoscaler_node_group_backoff_status[5m])) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Launches in {{ $labels.node_group }} keep failing.
          description: "`tidepool status` gives AWS's error and the next retry."

      - alert: TidepoolNodesDoNotJoin
        expr: increase(cluster_autoscaler_failed_scale_ups_total{reason="timeout"}[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A launch gave no Ready node in time.
          description: Check the group's AMI, user data, node role and subnets. `tidepool status` names the group.

      - alert: TidepoolGroupIsFull
        expr: |
          cluster_autoscaler_node_group_target_count >= cluster_autoscaler_node_group_max_count
          and cluster_autoscaler_node_group_max_count > cluster_autoscaler_node_group_min_count
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node_group }} is at its maximum size."
          description: Raise the maximum, or find what has grown.

      - alert: TidepoolClusterIsNearlyFull
        expr: |
          sum without (state) (cluster_autoscaler_nodes_count) > 0.9 * cluster_autoscaler_max_nodes_count
          and cluster_autoscaler_max_nodes_count > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The cluster has over 90% of the nodes that it may.
          description: Raise --max-nodes-total or the groups' maximums.

      - alert: TidepoolActionsFail
        expr: increase(cluster_autoscaler_errors_total[10m]) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Calls keep failing ({{ $labels.type }}).
          description: The log gives each error. `tidepool check` finds missing permissions.

      - alert: TidepoolEvictionsAreRefused
        expr: increase(cluster_autoscaler_evicted_pods_total{eviction_result="failed"}[10m]) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Evictions have been refused for an hour.
          description: "`tidepool status` says what each drain waits for."

      - alert: TidepoolSeesStaleData
        expr: cluster_autoscaler_unremovable_nodes_count{reason="stale-data"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Scale-down is paused, because Kubernetes or AWS cannot be read.
          description: The log says which, and why.
