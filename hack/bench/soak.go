package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/hack/lab"
)

const (
	soakRounds    = 30
	soakRoundTime = 2 * time.Minute
	// The rounds that are compared. By the first of them, every DaemonSet that changes has its ten old revisions.
	soakEarlyFrom, soakLateFrom, soakCompared = 11, 26, 5
	podsPerRound                              = 5

	// ownFiles leaves out the audit log, which grows up to its limit.
	ownFiles = "du -skc /{var/lib,opt,run}/bootlet /etc/kubernetes $(ls -d /var/backups/bootlet 2>/dev/null) | tail -1 | cut -f1"
	// countObjects leaves out Events, which the API server keeps for an hour.
	countObjects = `kubectl get -A -o name $(kubectl api-resources --verbs list -o name | grep -v '^events' | paste -sd,) 2>/dev/null | wc -l`
)

// soak runs two nodes for an hour with a little churn, and sets what bootlet uses near the end against what it used earlier.
func (c *cluster) soak(ctx context.Context) (err error) {
	if c.node, err = c.create(ctx, nodeName); err != nil {
		return err
	}
	if _, _, err := c.startCluster(ctx); err != nil {
		return err
	}
	if c.worker, err = c.add(ctx, workerName, ""); err != nil {
		return err
	}
	for round := 1; round <= soakRounds; round++ {
		end := time.Now().Add(soakRoundTime)
		if err := c.churn(ctx, round); err != nil {
			return fmt.Errorf("round %d: %w", round, err)
		}
		if err := sleep(ctx, time.Until(end)); err != nil {
			return err
		}
		side := fmt.Sprint("round ", round) // it is printed, but is in no table
		if round >= soakLateFrom {
			side = lateSide
		} else if round >= soakEarlyFrom && round < soakEarlyFrom+soakCompared {
			side = earlySide
		}
		if err := c.sampleSoak(ctx, side); err != nil {
			return err
		}
	}
	return nil
}

// churn makes pods and a Node come and go, and rolls out a kubelet config and a scheduler. No process of bootlet's ends for that.
func (c *cluster) churn(ctx context.Context, round int) error {
	for i := range podsPerRound {
		pod := webPod(fmt.Sprint("churn-", round, "-", i), nil)
		if err := c.runPod(ctx, pod); err != nil {
			return err
		}
		if err := c.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(1)); err != nil {
			return err
		}
	}
	if err := c.comeAndGo(ctx, 0); err != nil {
		return err
	}
	return c.sh(ctx, fmt.Sprintf("kubectl -n kube-system set env ds/kube-scheduler ROUND=%d; echo 'maxPods: %d' | %s; bootlet status --wait",
		round, 110+round, followKubelet("config apply -f -")))
}

// sampleSoak records what bootlet uses on both nodes together, and the number of objects in the API.
func (c *cluster) sampleSoak(ctx context.Context, side string) error {
	var mib, files, kib float64
	for _, n := range []*lab.Node{c.node, c.worker} {
		sample, sampleErr := askInside[idleSample](ctx, n, taskIdle, "1s")
		disk, diskErr := shellNumber(ctx, n, ownFiles)
		if err := errors.Join(sampleErr, diskErr); err != nil {
			return err
		}
		mib, files, kib = mib+sample.MiB, files+float64(sample.OpenFiles), kib+disk
	}
	objects, err := shellNumber(ctx, c.node, countObjects)
	if err != nil {
		return err
	}
	c.figures.record(side, soakMemory, mib)
	c.figures.record(side, soakFiles, files)
	c.figures.record(side, soakDisk, kib)
	c.figures.record(side, soakObjects, objects)
	return nil
}

func shellNumber(ctx context.Context, n *lab.Node, script string) (float64, error) {
	out, err := shell(ctx, n, script)
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(out, 64)
}
