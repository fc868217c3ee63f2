package podnet

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// patched returns the ConfigMap as the API stores it once it has those routes.
func patched(t *testing.T, current *corev1.ConfigMap, routes []Route) *corev1.ConfigMap {
	t.Helper()
	patch := testutil.Must(RoutesPatch(current, routes))
	if patch == nil {
		return current
	}
	next := current.DeepCopy()
	if err := json.Unmarshal(patch, next); err != nil {
		t.Fatal(err)
	}
	next.ResourceVersion += "+"
	return next
}

func numberedRoutes(count int, include func() bool) []Route {
	routes := []Route{}
	for i := range count {
		if include() {
			routes = append(routes, Route{Node: fmt.Sprintf("n%04d", i), CIDR: fmt.Sprintf("10.%d.%d.0/24", i/256, i%256), Via: "192.0.2.1"})
		}
	}
	return routes
}

func TestANodeFollowsTheRoutesByTheirMetadata(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	stored := patched(t, &corev1.ConfigMap{}, []Route{})
	known := stored
	for range 200 {
		routes := numberedRoutes(4, func() bool { return random.IntN(2) == 0 })
		for i := range routes {
			routes[i].Via = fmt.Sprint("192.0.2.", random.IntN(2))
		}
		if stored = patched(t, stored, routes); stored.ResourceVersion == known.ResourceVersion {
			continue
		}
		var follows bool
		if known, follows = NextRoutes(known, stored.ObjectMeta); !follows {
			t.Fatalf("the change to %v was not described: %v", routes, stored.Annotations)
		}
		if got, err := ParseRoutes(known); err != nil || !slices.Equal(got, routes) {
			t.Fatalf("got %v, %v; want %v", got, err, routes)
		}
	}
}

func TestAChangeThatIsNotDescribedIsNotGuessed(t *testing.T) {
	all := func() bool { return true }
	empty := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "1"}}
	first := patched(t, empty, numberedRoutes(1, all))
	second := patched(t, first, numberedRoutes(2, all))
	edited := second.DeepCopy()
	edited.ResourceVersion, edited.Data[RoutesKey] = "9", "[]"
	for name, versions := range map[string][2]*corev1.ConfigMap{
		"the first list":         {empty, first},
		"nothing is known":       {nil, second},
		"a version was missed":   {first, patched(t, second, numberedRoutes(3, all))},
		"another writer's edit":  {second, edited},
		"very many routes added": {second, patched(t, second, numberedRoutes(maxChangedRoutes+3, all))},
	} {
		if got, follows := NextRoutes(versions[0], versions[1].ObjectMeta); follows {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
