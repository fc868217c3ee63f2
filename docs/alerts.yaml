# Prometheus alert rules for bootlet's node agent.
#
# List this file under rule_files, and scrape every node's agent in a job named
# "bootlet". The agent listens on 127.0.0.1:10270: to scrape it from another
# host, set agent.metricsAddress in the Cluster file.
groups:
  - name: bootlet-kubelet
    rules:
      - alert: BootletNoKubelet
        expr: bootlet_kubelet_seat{holder="none"} == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: No kubelet is running on {{ $labels.instance }}.
          description: Run "bootlet status" and "journalctl -u kubelet" on the node. If kubelet.service was stopped, start it.

      - alert: BootletKubeletOnFallback
        expr: bootlet_kubelet_seat{holder="system"} == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has run on its system kubelet for 10 minutes."
          description: The node works, but its kubelet pod is missing or failing. See the Node's SelfHostedKubelet condition for the cause.

      - alert: BootletFallbackNotStandingBy
        expr: bootlet_kubelet_fallback_ready == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The system kubelet is not on standby on {{ $labels.instance }}.
          description: The node has no fallback if its self-hosted kubelet fails. Run "systemctl status kubelet" on the node.

      - alert: BootletRepeatedFallbacks
        expr: increase(bootlet_kubelet_fallbacks_total[1h]) > 2.5
        labels:
          severity: warning
        annotations:
          summary: Kubelets on {{ $labels.instance }} failed three times or more in an hour.
          description: Run "kubectl describe node" for this node. Its Events give the reason for each failure.

      - alert: BootletKubeletQuarantined
        expr: bootlet_kubelet_quarantined > 0
        labels:
          severity: warning
        annotations:
          summary: A kubelet pod is quarantined on {{ $labels.instance }}.
          description: >-
            The pod failed too many times. Run "bootlet status" to find its name.
            Undo the rollout of the kubelet DaemonSet, or delete the pod to try again.

  - name: bootlet-checkpoints
    rules:
      - alert: BootletCheckpointUnserved
        expr: bootlet_checkpoint_served == 0
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.daemonset }} is down on {{ $labels.instance }}."
          description: Neither its pod nor its checkpoint is healthy. Run "bootlet status" as root on the node. It needs no API.

      - alert: BootletCheckpointMissing
        expr: bootlet_checkpoint_stored == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.daemonset }} has no checkpoint on {{ $labels.instance }}."
          description: >-
            If the node reboots while the API is down, this pod will not start.
            Check the pod's Events and the node's free disk space.

      - alert: BootletCheckpointStandingIn
        expr: bootlet_checkpoint_active == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.daemonset }} has run from its checkpoint on {{ $labels.instance }} for 10 minutes."
          description: Its pod is missing or unhealthy. Undo the DaemonSet's last edit. If the DaemonSet was deleted, create it again.

      - alert: BootletCheckpointUnsettled
        expr: >-
          bootlet_checkpoint_settled == 0
          and bootlet_checkpoint_served == 1
          and bootlet_checkpoint_stored == 1
          and bootlet_checkpoint_active == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A change of {{ $labels.daemonset }} has stalled on {{ $labels.instance }}.
          description: A pod is serving, but the newest pod is not proven or cannot be checkpointed. Run "bootlet status" to see why.

  - name: bootlet-node
    rules:
      # The kubelet renews its own certificates with at least a tenth of their life left.
      - alert: BootletCertificateExpiring
        expr: bootlet_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.path }} on {{ $labels.instance }} expires within 30 days."
          description: >-
            Run "bootlet certs check", which prints the command that renews it.
            For a kubelet's certificate, look for a pending request with "kubectl get csr".

      - alert: BootletCertificateAboutToExpire
        expr: bootlet_certificate_expiry_timestamp_seconds - time() < 3 * 86400
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.path }} on {{ $labels.instance }} expires within 3 days, or has expired."
          description: >-
            The programs that use this certificate stop working when it expires.
            Run "bootlet certs check" as root on the node, which prints the command that renews it.

      - alert: BootletBackupOverdue
        expr: bootlet_backup_overdue == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The scheduled backup of {{ $labels.instance }} is overdue.
          description: A recovery would lose everything written since the last backup. Run "bootlet status" to see why backups fail.

      - alert: BootletBackupNotUploaded
        expr: bootlet_backup_upload_failing == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The scheduled backups of {{ $labels.instance }} do not reach their bucket.
          description: The newest backups would be lost with the site. Run "bootlet status" to see why the uploads fail.

      - alert: BootletAgentDown
        expr: up{job="bootlet"} == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The agent on {{ $labels.instance }} does not respond.
          description: >-
            Without the agent, the node does not start checkpoints and does not replace a hung kubelet.
            Run "systemctl status bootlet" on the node.

  - name: bootlet-checks
    rules:
      - alert: BootletCheckFailing
        expr: bootlet_check{state="Failing"} == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The check {{ $labels.check }} fails on {{ $labels.instance }}.
          description: Workloads are affected, or cannot be changed. Run "bootlet status", which prints what the check saw, and the fix.

      - alert: BootletEtcdNearItsQuota
        expr: bootlet_check{check="etcd-space",state="Warning"} == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: etcd on {{ $labels.instance }} has used three quarters of its quota.
          description: At its quota, etcd takes no writes. Delete objects that are no longer needed, or raise --quota-backend-bytes.

      - alert: BootletEtcdSlowDisk
        expr: bootlet_check{check="etcd-disk",state="Warning"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: etcd's disk on {{ $labels.instance }} is slow.
          description: Such a member slows writes down, and loses elections. Give it a faster disk, or move other load off that disk.

      - alert: BootletEtcdMemberLags
        expr: bootlet_check{check="etcd-lag",state="Warning"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The etcd member on {{ $labels.instance }} is behind its leader.
          description: Requests to this node's API server wait for it. Look for a slow disk or network on the node.
