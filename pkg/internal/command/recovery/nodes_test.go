package recovery

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

func TestFormerServersAddUpOverRecoveries(t *testing.T) {
	client := fake.NewClientset()
	for _, c := range []struct{ former, own, want []string }{
		{[]string{"192.0.2.3"}, []string{"192.0.2.3"}, nil},
		{[]string{"", "192.0.2.2", "192.0.2.1"}, []string{"192.0.2.3"}, []string{"192.0.2.1", "192.0.2.2"}},
		{[]string{"192.0.2.3", "192.0.2.3"}, []string{"192.0.2.1"}, []string{"192.0.2.2", "192.0.2.3"}},
	} {
		if err := publishFormerServers(t.Context(), client, c.former, c.own); err != nil {
			t.Fatal(err)
		}
		published, err := client.CoreV1().ConfigMaps(names.Namespace).Get(t.Context(), names.ServersConfigMap, metav1.GetOptions{})
		if got := nodestate.FormerServers(published); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("after a recovery on %s: %q, %v", c.own, got, err)
		}
	}
}
