package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/hack/lab"
)

const (
	// firstService is the name of the first pod, and of its Service.
	firstService = "first"
	// clusterDNS is the address that both tools give it by default.
	clusterDNS = "10.96.0.10:53"
	// reachAttempt is short, since a packet that was sent before kube-proxy's rules existed is never answered.
	reachAttempt = 200 * time.Millisecond

	reachedDir  = "/run/bench"
	reachedFile = reachedDir + "/reached"
)

// exposeFirstPod gives the first pod a Service.
func (c *cluster) exposeFirstPod(ctx context.Context) error {
	_, err := c.client.CoreV1().Services(metav1.NamespaceDefault).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: firstService},
		Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": firstService}, Ports: []corev1.ServicePort{{Port: webPort}}},
	}, metav1.CreateOptions{})
	return err
}

// reachFirstService returns once the cluster's DNS has resolved the Service's name, and its pod has answered. It then creates reachedFile.
func reachFirstService(ctx context.Context) (body string, err error) {
	resolver := &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, clusterDNS)
	}}
	dialer := &net.Dialer{Resolver: resolver, Timeout: reachAttempt}
	client := &http.Client{Timeout: time.Second, Transport: &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}}
	url := fmt.Sprintf("http://%s.default.svc.cluster.local.:%d/hostname", firstService, webPort)
	err = lab.PollEvery(ctx, url, waitTimeout, apiPollInterval, func(ctx context.Context) (err error) {
		body, err = get(ctx, client, url)
		return err
	})
	if err == nil {
		err = os.MkdirAll(reachedDir, 0o755)
	}
	if err != nil {
		return "", err
	}
	return body, os.WriteFile(reachedFile, nil, 0o644)
}

// clientPod runs reachFirstService on one node, to which the scheduler assigns it.
func clientPod(node string) *corev1.Pod {
	pod := webPod("client", nil)
	pod.Spec.NodeSelector, pod.Spec.RestartPolicy = map[string]string{corev1.LabelHostname: node}, corev1.RestartPolicyNever
	container := &pod.Spec.Containers[0]
	container.Command, container.Args = []string{insidePath, insideCommand, taskReach}, nil
	container.Env = []corev1.EnvVar{{Name: "container", Value: "lab"}}
	container.VolumeMounts = []corev1.VolumeMount{{Name: "program", MountPath: insidePath}, {Name: "result", MountPath: reachedDir}}
	pod.Spec.Volumes = []corev1.Volume{
		{Name: "program", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: insidePath}}},
		{Name: "result", VolumeSource: corev1.VolumeSource{
			HostPath: &corev1.HostPathVolumeSource{Path: reachedDir, Type: new(corev1.HostPathDirectoryOrCreate)},
		}},
	}
	return pod
}
