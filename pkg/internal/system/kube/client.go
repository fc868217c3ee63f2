// Package kube builds API clients.
package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bootlet/bootlet/pkg/internal/system/reuseport"
)

// Config reads a kubeconfig file.
func Config(kubeconfig string) (*rest.Config, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("kubeconfig %s: %w", kubeconfig, err)
	}
	config.UserAgent = "bootlet"
	config.QPS, config.Burst = 100, 200
	config.Proxy = Direct
	return config, nil
}

// Direct ignores proxy variables, which are meant for the internet and not for a node's own cluster.
func Direct(*http.Request) (*url.URL, error) { return nil, nil }

// Ready asks an API server's /readyz once.
func Ready(ctx context.Context, client kubernetes.Interface) error {
	body, err := client.CoreV1().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).DoRaw(ctx)
	if err != nil && len(body) > 0 {
		return fmt.Errorf("the API server is not ready: %s", reuseport.Summary(string(body)))
	}
	return err
}

// Client connects with a kubeconfig file.
func Client(kubeconfig string) (kubernetes.Interface, error) {
	config, err := Config(kubeconfig)
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(config)
}

// ServerVersion asks the API server, within ctx as the discovery client does not.
func ServerVersion(ctx context.Context, client kubernetes.Interface) (string, error) {
	body, err := client.CoreV1().RESTClient().Get().AbsPath("/version").SetHeader("Accept", "application/json").DoRaw(ctx)
	if err != nil {
		return "", err
	}
	var info struct{ GitVersion string }
	err = json.Unmarshal(body, &info)
	return info.GitVersion, err
}

// UnlessGone takes an object that is not there for done.
func UnlessGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
