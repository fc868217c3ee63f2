package operator

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/certs"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// publishCA adds the new CA to cluster-info, which joining hosts read, or with alone makes it the only one. No
// token can be made while both are listed.
func (a *stepAttempt) publishCA(ctx context.Context, alone bool) error {
	next := pki.Certificates([]byte(a.op.Status.CA))
	if len(next) != 1 {
		return hint.Errorf("there is no new CA, since the step that makes it was skipped").Fix("abort this Operation, and begin another")
	}
	return a.editClusterInfo(ctx, func(cluster *clientcmdapi.Cluster) {
		known := cluster.CertificateAuthorityData
		if alone {
			cluster.CertificateAuthorityData = pki.Bundle(next...)
		} else if !pki.BundleContains(known, next[0]) {
			cluster.CertificateAuthorityData = pki.Bundle(append(pki.Certificates(known), next...)...)
		}
	})
}

// editClusterInfo applies edit to the cluster in cluster-info, and retries if the API fails.
func (a *stepAttempt) editClusterInfo(ctx context.Context, edit func(*clientcmdapi.Cluster)) error {
	return a.until(ctx, names.ClusterInfoConfigMap, stepTimeout, func(ctx context.Context) error {
		err := kube.EditClusterInfo(ctx, a.Client, edit)
		if errors.Is(err, kube.ErrBadClusterInfo) {
			return wait.Permanent(err)
		}
		return err
	})
}

// checkDependents fails if any node still depends on the old CA. It first repeats the rotation's steps on the
// nodes that have returned or joined since.
func (a *stepAttempt) checkDependents(ctx context.Context) error {
	var behind []string
	findBehind := func(ctx context.Context) error {
		objects, err := a.listNodes(ctx, nil)
		behind = nil
		for _, name := range slices.Sorted(maps.Keys(objects)) {
			object := objects[name]
			needOldCA := certs.FilesThatNeedOldCA(report.FromAnnotation(object).Certificates, a.op.Status.CA)
			if object.Status.NodeInfo.KubeletVersion != "" && len(needOldCA) > 0 {
				behind = append(behind, name)
			}
		}
		return err
	}
	if err := a.until(ctx, "the nodes' reports", stepTimeout, findBehind); err != nil || len(behind) == 0 {
		return err
	}
	for _, name := range behind {
		for _, action := range []v1alpha1.Action{v1alpha1.Trust, v1alpha1.Reissue} {
			if err := a.runOnNodes(ctx, a.stepSpec(action), name); err != nil {
				return err
			}
		}
	}
	return a.until(ctx, "every node to leave the old CA", 2*kube.RequestTimeout, func(ctx context.Context) error {
		if err := findBehind(ctx); err != nil || len(behind) == 0 {
			return err
		}
		return hint.Errorf("these nodes still depend on it, and would be locked out: %s", strings.Join(behind, ", ")).
			Fix("bring them back and retry, or skip this step and re-enrol them later with a token")
	})
}
