package ownobjects

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	retryEvery     = 2 * time.Second
	attemptTimeout = 30 * time.Second
	updateTimeout  = 5 * time.Minute
)

// Update applies this release's objects, unless the cluster has them or later ones. It does nothing on a worker.
func Update(ctx context.Context, node nodestate.Node, settings nodestate.Settings) error {
	if _, err := os.Stat(node.Path(nodestate.AdminKubeconfig)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	objects, err := load(settings.Adopted())
	if err != nil {
		return err
	}
	retry := wait.Options{Interval: retryEvery, Timeout: updateTimeout}
	return retry.Until(ctx, "bootlet's resource definitions and rights to be updated", func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		if !isInstalled() {
			return errors.New("this bootlet has not passed its trial")
		}
		own, err := kube.Config(node.Path(nodestate.KubeletKubeconfig))
		if err != nil {
			return err
		}
		if controlPlane, err := isControlPlane(ctx, node, settings, own); err != nil || !controlPlane {
			return err
		}
		admin, err := kube.AdminConfig(node, own.Host)
		if err != nil {
			return err
		}
		return objects.applyIfNewer(ctx, admin)
	})
}

// isInstalled reports whether this process runs the node's bootlet, and no trial is under way. One that may yet fail changes no object.
func isInstalled() bool {
	self, selfErr := os.Stat("/proc/self/exe")
	installed, err := os.Stat(nodestate.Binary)
	return selfErr == nil && err == nil && os.SameFile(self, installed) && host.Program() == nodestate.Binary
}

// isControlPlane keeps a worker from using an admin.conf that someone has copied there.
func isControlPlane(ctx context.Context, node nodestate.Node, settings nodestate.Settings, own *rest.Config) (bool, error) {
	if !settings.Adopted() {
		setup, err := node.Setup()
		return setup.Role() != nodestate.Worker, err
	}
	client, err := kubernetes.NewForConfig(own)
	if err != nil {
		return false, err
	}
	object, err := client.CoreV1().Nodes().Get(ctx, settings.Name, metav1.GetOptions{})
	return err == nil && names.IsControlPlane(object.Labels), err
}
