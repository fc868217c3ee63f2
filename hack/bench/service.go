package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/bootlet/bootlet/hack/lab"
)

const (
	replicas       = 2
	requestPace    = 50 * time.Millisecond
	requestTimeout = 2 * time.Second
)

// serve makes a Service with a probed replica on each node. The URL that it returns gives the replica's name.
func (c *cluster) serve(ctx context.Context, nodes []*lab.Node) (string, error) {
	labels := map[string]string{"app": "served"}
	group, groupCtx := errgroup.WithContext(ctx)
	for _, n := range nodes {
		pod := webPod("served-"+n.Name, defaultProbe())
		pod.Labels, pod.Spec.NodeName = labels, n.Name
		group.Go(func() error { return c.runPod(groupCtx, pod) })
	}
	if err := group.Wait(); err != nil {
		return "", err
	}
	service, err := c.client.CoreV1().Services(metav1.NamespaceDefault).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "served"},
		Spec:       corev1.ServiceSpec{Selector: labels, Ports: []corev1.ServicePort{{Port: webPort}}},
	}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return "http://" + net.JoinHostPort(service.Spec.ClusterIP, fmt.Sprint(webPort)) + "/hostname", nil
}

type requestCount struct {
	Sent     int
	Failures []string
}

func (c *requestCount) fail(err error) {
	c.Failures = append(c.Failures, time.Now().Format(time.StampMilli)+": "+err.Error())
}

func (c *requestCount) printFirstFailures() {
	for _, failure := range c.Failures[:min(3, len(c.Failures))] {
		fmt.Fprintln(os.Stderr, "    "+failure)
	}
}

// sendRequests begins once both replicas have answered. Each request has a connection of its own, and is not retried.
func sendRequests(ctx context.Context, url string, begin beginner) (count requestCount, err error) {
	client := &http.Client{Timeout: requestTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	answered := map[string]bool{}
	err = lab.PollEvery(ctx, "both replicas", time.Minute, requestPace, func(ctx context.Context) error {
		name, err := get(ctx, client, url)
		if err != nil {
			return err
		}
		answered[name] = true
		if len(answered) < replicas {
			return fmt.Errorf("only %q answers", name)
		}
		return nil
	})
	if err != nil {
		return count, err
	}
	for stopped := begin(nil); err == nil && !stopped(); err = sleep(ctx, requestPace) {
		count.Sent++
		if _, err := get(ctx, client, url); err != nil {
			count.fail(err)
		}
	}
	return count, err
}

func defaultProbe() *corev1.Probe {
	return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt(webPort)}}}
}

func get(ctx context.Context, client *http.Client, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", errors.New(response.Status)
	}
	body, err := io.ReadAll(response.Body)
	return string(body), err
}
