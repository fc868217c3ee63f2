package operator

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/core/operation"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

const deprecatedMetric = "apiserver_requested_deprecated_apis"

// addDeprecatedAPIs adds the deprecated APIs that clients have used. Each API server knows only of its own clients, so all are asked.
func (o *Operator) addDeprecatedAPIs(ctx context.Context, facts *operation.ClusterState) {
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, n := range facts.Nodes {
		if !n.ControlPlane || o.Config == nil {
			continue
		}
		asking.Go(func() {
			used, err := deprecatedAPIsAt(ctx, o.Config, n.Address)
			mu.Lock()
			defer mu.Unlock()
			if facts.Deprecated = append(facts.Deprecated, used...); err != nil {
				facts.UnreadMetrics = append(facts.UnreadMetrics, fmt.Sprintf("the metrics of node %s: %v", n.Name, err))
			}
		})
	}
	asking.Wait()
}

// deprecatedAPIsAt reads deprecatedMetric from the API server at an IP address.
func deprecatedAPIsAt(ctx context.Context, base *rest.Config, address string) ([]operation.DeprecatedAPI, error) {
	direct := rest.CopyConfig(base)
	direct.Host, direct.Timeout = "https://"+config.APIServerAt(address), kube.RequestTimeout
	client, err := corev1client.NewForConfig(direct)
	if err != nil {
		return nil, err
	}
	page, err := client.RESTClient().Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = page.Close() }()
	return parseDeprecatedAPIs(page)
}

// parseDeprecatedAPIs reads a page of metrics. It parses only the lines of deprecatedMetric, since the page has megabytes.
func parseDeprecatedAPIs(page io.Reader) (used []operation.DeprecatedAPI, err error) {
	var wanted bytes.Buffer
	lines := bufio.NewScanner(page)
	for lines.Scan() {
		if bytes.HasPrefix(lines.Bytes(), []byte(deprecatedMetric+"{")) {
			wanted.WriteString(lines.Text() + "\n")
		}
	}
	if err := lines.Err(); err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&wanted)
	for _, metric := range families[deprecatedMetric].GetMetric() {
		var api operation.DeprecatedAPI
		fields := map[string]*string{"group": &api.Group, "version": &api.Version, "resource": &api.Resource, "removed_release": &api.RemovedIn}
		for _, label := range metric.GetLabel() {
			if field := fields[label.GetName()]; field != nil {
				*field = label.GetValue()
			}
		}
		used = append(used, api)
	}
	return used, err
}
