package drill

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/feature/backup"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// Result is what a drill has found. `-o json` prints it, so fields may be added but not removed.
type Result struct {
	backup.Summary
	// Objects counts the stored objects, by the name of their resource in etcd.
	Objects map[string]int `json:"objects"`
	// SecretsRead counts the Secrets that the API server has decrypted.
	SecretsRead int `json:"secretsRead"`
}

// WriteText prints the backup's summary, and then the counts.
func (r Result) WriteText(out io.Writer) error {
	total, lines := 0, ""
	for _, resource := range slices.Sorted(maps.Keys(r.Objects)) {
		total, lines = total+r.Objects[resource], lines+fmt.Sprintf("%12d %s\n", r.Objects[resource], ui.SafeLine(resource))
	}
	if err := r.Summary.WriteText(out); err != nil {
		return err
	}
	_, err := fmt.Fprintf(out, "%-12s %d, all read\n%-12s %d\n%s", "Secrets", r.SecretsRead, "Objects", total, lines)
	return err
}

// countObjects counts the keys below prefix by their resource. It asks etcd, since the API may need a webhook to list a resource.
func countObjects(ctx context.Context, client *etcd.Client, prefix string) (map[string]int, error) {
	counts := map[string]int{}
	return counts, client.Walk(ctx, prefix+"/", etcd.KeysOnly, func(key string, _ []byte) error {
		counts[resourceOf(strings.TrimPrefix(key, prefix+"/"))]++
		return nil
	})
}

// resourceOf returns the resource of a key such as pods/default/web, or example.com/widgets/default/first.
func resourceOf(key string) string {
	first, rest, _ := strings.Cut(key, "/")
	second, _, _ := strings.Cut(rest, "/")
	switch {
	case strings.Contains(first, "."):
		return second + "." + first
	case first == "minions":
		return "nodes"
	case first == "services" && second == "endpoints":
		return second
	}
	return first
}

func (d *drill) apiClient() (kubernetes.Interface, error) {
	return kubernetes.NewForConfig(&rest.Config{
		Host: loopbackURL(d.ports.api), Proxy: kube.NoProxy, QPS: -1, Timeout: kube.RequestTimeout,
		TLSClientConfig: rest.TLSClientConfig{
			CAFile: d.path(keysDir, "ca.crt"), CertFile: d.path(keysDir, "client.crt"), KeyFile: d.path(keysDir, "client.key"),
		},
	})
}

// startAPIServer waits only until the server answers. One that cannot decrypt a Secret never becomes ready, and does not say why.
func (d *drill) startAPIServer(ctx context.Context, step *ui.Step) error {
	client, err := d.apiClient()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, d.Timeout)
	defer cancel()
	return d.serve(ctx, step, "kube-apiserver", d.apiServerJob(), func(ctx context.Context) error {
		_, err := client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
		return err
	})
}

// readSecrets lists the Secrets with their data, and compares their number with that in etcd.
func (d *drill) readSecrets(ctx context.Context, _ *ui.Step) error {
	client, err := d.apiClient()
	if err != nil {
		return err
	}
	page := metav1.ListOptions{Limit: 50}
	for more := true; more; more = page.Continue != "" {
		list, err := client.CoreV1().Secrets(metav1.NamespaceAll).List(ctx, page)
		if err != nil {
			return hint.Errorf("the backup's keys do not open all its Secrets: %w", err).Fix("do not rely on this backup")
		}
		d.result.SecretsRead, page.Continue = d.result.SecretsRead+len(list.Items), list.Continue
	}
	if stored := d.result.Objects["secrets"]; d.result.SecretsRead != stored || stored == 0 {
		return fmt.Errorf("the API server has read %d Secrets, and etcd holds %d", d.result.SecretsRead, stored)
	}
	return nil
}
