package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/addon"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// spreadCoreDNS carries out the decisions of addon.Spreader until ctx ends. The caller raises due when the Nodes change.
func (c *controller) spreadCoreDNS(ctx context.Context, nodes kube.Cache[*corev1.Node], due wait.Trigger) {
	query := c.coreQuery("pods", names.Namespace)
	query.Labels = names.AppLabel + "=" + names.DNSService
	pods := kube.Watch(ctx, query, &corev1.Pod{}, due.Raise)
	var spreader addon.Spreader
	c.reconcile(ctx, "spread CoreDNS", due, func(ctx context.Context) error {
		pod, next := spreader.Decide(pods.List(), nodes.List())
		if pod != nil {
			ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
			defer cancel()
			if err := c.client.CoreV1().Pods(pod.Namespace).EvictV1(ctx, &policyv1.Eviction{ObjectMeta: identityOf(pod.ObjectMeta)}); err != nil {
				return err
			}
			c.Log.Info("evicted a CoreDNS pod, since all are on one node", "pod", pod.Name, "node", pod.Spec.NodeName)
		}
		spreader = next
		return nil
	}, nodes.HasSynced, pods.HasSynced)
}
