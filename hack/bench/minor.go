package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/hack/lab"
)

const (
	previousMinor = "1.33.4"
	// afterUpgrade keeps the client going while a kubelet of a new minor restarts the static pods that it finds.
	afterUpgrade = 10 * time.Second
)

// minorUpgrade takes one node to the default version, whose images a preloaded node has.
func (c *cluster) minorUpgrade(ctx context.Context) (err error) {
	if c.node, err = c.create(ctx, nodeName); err != nil {
		return err
	}
	if err := c.upAtPreviousMinor(ctx); err != nil {
		return fmt.Errorf("making a cluster of %s: %w", previousMinor, err)
	}
	stop, err := c.steadyClient(ctx)
	if err != nil {
		return err
	}
	defer stop()
	if err := c.timeMinorUpgrade(ctx); err != nil {
		return err
	}
	if err = sleep(ctx, afterUpgrade); err == nil {
		isNew := "kubectl get --raw /readyz; kubectl get --raw /version | grep -F '\"v" + lab.DefaultVersion() + "\"'"
		err = await(ctx, c.node, "the new API server", isNew)
	}
	seen := stop()
	if err != nil {
		return err
	}
	c.record(minorSent, float64(seen.Sent))
	c.record(minorFailed, float64(len(seen.Failures)))
	c.record(minorGap, seen.longestGap.Seconds())
	seen.printFirstFailures()
	return nil
}

func (c *cluster) upAtPreviousMinor(ctx context.Context) error {
	up, prepare := "bootlet up --kubernetes-version "+previousMinor, ""
	if c.tool == kubeadm {
		up = "BOOTLET_KUBERNETES_VERSION=" + previousMinor + "\n" + lab.KubeadmInstall + "\nkubeadm init --config kubeadm.yaml"
		// kubeadm would wait 15 s for a test Job, which the lab's pause never ends. With no schedulable node it makes none.
		prepare = installRelease(kubeadm) + "kubectl cordon " + nodeName + "\n"
	}
	if err := c.sh(ctx, up); err != nil {
		return err
	}
	if err := c.runPod(ctx, webPod("first", nil)); err != nil {
		return err
	}
	if err := c.settle(ctx); err != nil {
		return err
	}
	return c.sh(ctx, prepare+"sync -f /")
}

// timeMinorUpgrade has both tools download and verify the kubelet on the clock.
func (c *cluster) timeMinorUpgrade(ctx context.Context) error {
	version := lab.DefaultVersion()
	command := fmt.Sprintf("bootlet upgrade %s --yes --timeout %s 2>&1", version, 2*waitTimeout)
	if c.tool == kubeadm {
		command = "kubeadm upgrade apply --yes v" + version + " --ignore-preflight-errors SystemVerification,Swap,CreateJob\n" +
			installRelease("kubelet") + "systemctl restart kubelet"
	}
	start := time.Now()
	out, err := shell(ctx, c.node, command)
	if err != nil {
		return err
	}
	err = lab.PollEvery(ctx, "the upgraded Node", waitTimeout, apiPollInterval, func(ctx context.Context) error {
		node, err := c.client.CoreV1().Nodes().Get(ctx, nodeName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if shown := node.Status.NodeInfo.KubeletVersion; shown != "v"+version {
			return errors.New("it shows " + shown)
		}
		return checkReady(node)
	})
	if err == nil {
		c.record(minorTime, time.Since(start).Seconds())
	}
	printSteps(out)
	return err
}

// installRelease is a script that replaces a program, even a running one, by that of the default version.
func installRelease(program string) string {
	return fmt.Sprintf(`url=$BOOTLET_RELEASE_URL/v%s/bin/linux/amd64/%s
curl -fsS -o %[2]s.new "$url"
echo "$(curl -fsS "$url.sha256")  %[2]s.new" | sha256sum --check --quiet
chmod 755 %[2]s.new
mv %[2]s.new /usr/local/bin/%[2]s
`, lab.DefaultVersion(), program)
}
