package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/hack/labapi"
)

// steadyTimeout leaves room for client-go's ten retries, a second apart.
const steadyTimeout = 30 * time.Second

// steadyCount has the longest gap too, since a request that hangs or is retried hides an outage from the counts.
type steadyCount struct {
	requestCount
	longestGap time.Duration
}

// steadyClient writes to the API from this machine, one request at a time, until stop is called. That may be called again.
func (c *cluster) steadyClient(ctx context.Context) (stop func() steadyCount, err error) {
	config, err := labapi.Config(c.lab, c.node)
	if err != nil {
		return nil, err
	}
	config.Timeout = steadyTimeout
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	var seen steadyCount
	var running sync.WaitGroup
	wanted, cancel := context.WithCancel(ctx)
	running.Go(func() {
		for last := time.Now(); sleep(wanted, writePace) == nil; seen.Sent++ {
			patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"bench":"%d"}}}`, seen.Sent)
			_, err := client.CoreV1().Namespaces().Patch(ctx, metav1.NamespaceDefault, types.MergePatchType, patch, metav1.PatchOptions{})
			seen.longestGap = max(seen.longestGap, time.Since(last))
			if err != nil {
				seen.fail(err)
			} else {
				last = time.Now()
			}
		}
	})
	return func() steadyCount {
		cancel()
		running.Wait()
		return seen
	}, nil
}
