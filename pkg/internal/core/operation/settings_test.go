package operation

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestBeginKeepsTheLatestSettingsOnceEach(t *testing.T) {
	s := Settings{Applied: config.Cluster{Name: "applied"}}
	for _, c := range []struct{ begun, bases string }{
		{"a", "a applied"}, {"b b", "a b applied"}, {"a", "b a applied"}, {"c d e f g h i", "a c d e f g h i applied"},
	} {
		for name := range strings.FieldsSeq(c.begun) {
			if s = s.Begin(config.Cluster{Name: name}); s.Next().Name != name {
				t.Errorf("the next is %s, not %s", s.Next().Name, name)
			}
		}
		var bases []string
		for _, base := range s.Bases() {
			bases = append(bases, base.Name)
		}
		if got := strings.Join(bases, " "); got != c.bases {
			t.Errorf("after %s: %s", c.begun, got)
		}
	}
}

func TestSettingsComeBackFromTheirSecret(t *testing.T) {
	var secret corev1.Secret
	applied := Settings{Applied: clusterAt("1.33.4")}
	for _, want := range []Settings{applied.Begin(clusterAt("1.34.3")), applied} {
		if got, err := SettingsOf(testutil.Must(&secret, want.WriteTo(&secret))); err != nil || !sameJSON(got, want) {
			t.Errorf("got %+v, %v", got, err)
		}
	}
	for _, data := range []map[string][]byte{
		nil, {appliedKey: []byte("{}")}, {appliedKey: []byte("hunter2")},
		{appliedKey: secret.Data[appliedKey], unfinishedKey: []byte(`"hunter2"`)},
	} {
		if _, err := SettingsOf(&corev1.Secret{Data: data}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", data, err)
		}
	}
}

func TestAnObjectReachesTheNextSettingsFromWhereverAbortsLeftIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	anySettings := func() config.Cluster {
		// bootlet sets the second flag itself, and not the first.
		flags := slices.DeleteFunc([]string{
			[]string{"", "--v=2", "--v=4"}[random.IntN(3)], []string{"", "", "--profiling=true"}[random.IntN(3)],
		}, func(flag string) bool { return flag == "" })
		return clusterAt([]string{"1.33.4", "1.33.5"}[random.IntN(2)], flags...)
	}
	describe := func(set *appsv1.DaemonSet) string {
		container := set.Spec.Template.Spec.Containers[0]
		return container.Image + " " + strings.Join(slices.Sorted(slices.Values(container.Command)), " ")
	}
	const users = "--event-ttl=2h"
	for round := range 6 {
		s := Settings{Applied: anySettings()}
		live := apiServerOf(s.Applied, users)
		for aborts := 1; aborts >= 0; aborts-- {
			next := anySettings()
			if aborts == 0 && round%2 == 0 {
				next = s.Applied
			}
			s = s.Begin(next)
			if aborts > 0 && random.IntN(3) == 0 {
				continue // aborted before this object's turn
			}
			apiServer := v1alpha1.Object{Kind: "DaemonSet", Namespace: names.Namespace, Name: names.APIServer}
			merged := testutil.Must(s.Merge(apiServer, testutil.Must(json.Marshal(live)), next))
			live = new(appsv1.DaemonSet)
			if got, want := describe(testutil.Must(live, json.Unmarshal(merged, live))), describe(apiServerOf(next, users)); got != want {
				t.Fatalf("round %d: got\n%s\nwant\n%s", round, got, want)
			}
		}
	}
}
