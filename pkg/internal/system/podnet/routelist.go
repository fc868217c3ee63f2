package podnet

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// RoutesKey is the key of the routes ConfigMap that holds a JSON list of Route.
	RoutesKey = "routes.json"
	// changeAnnotation on that ConfigMap holds a routeChange. With it, a node need watch only the metadata.
	changeAnnotation = "bootlet.io/last-change"
	// maxChangedRoutes keeps the annotation far below the API's limit. After a larger change, the nodes read the whole list.
	maxChangedRoutes = 200
)

// Route says that one node's pod range is reached through that node's address.
type Route struct {
	Node string `json:"node"`
	CIDR string `json:"cidr"`
	Via  string `json:"via"`
}

// routeChange is how the list of routes differs from the ConfigMap's version Base.
type routeChange struct {
	Base    string  `json:"base"`
	Removed []Route `json:"removed,omitempty"`
	Added   []Route `json:"added,omitempty"`
}

// ParseRoutes reads the routes ConfigMap. An error means that the routes are
// unknown, as they are until the controller first writes them.
func ParseRoutes(configMap *corev1.ConfigMap) ([]Route, error) {
	if configMap == nil || configMap.Data[RoutesKey] == "" {
		return nil, errors.New("the controller has published no routes yet")
	}
	var routes []Route
	if err := json.Unmarshal([]byte(configMap.Data[RoutesKey]), &routes); err != nil {
		return nil, fmt.Errorf("%s of ConfigMap %s: %w", RoutesKey, configMap.Name, err)
	}
	return routes, nil
}

// RoutesPatch returns the merge patch that gives the routes ConfigMap those routes, or nil if it has them.
// The API refuses the patch if the ConfigMap has changed since it was read.
func RoutesPatch(current *corev1.ConfigMap, routes []Route) ([]byte, error) {
	list, err := json.Marshal(routes)
	if err != nil || string(list) == current.Data[RoutesKey] {
		return nil, err
	}
	var change []byte
	if before, err := ParseRoutes(current); err == nil {
		diff := routeChange{Base: current.ResourceVersion, Removed: without(before, routes), Added: without(routes, before)}
		if len(diff.Removed)+len(diff.Added) <= maxChangedRoutes {
			change, _ = json.Marshal(diff) // it holds only strings
		}
	}
	return json.Marshal(corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{ResourceVersion: current.ResourceVersion, Annotations: map[string]string{changeAnnotation: string(change)}},
		Data:       map[string]string{RoutesKey: string(list)},
	})
}

// NextRoutes returns the version of the routes ConfigMap that has the metadata next, and that directly follows previous.
// It returns false if the metadata does not describe that change, as after a write by anyone but the controller.
func NextRoutes(previous *corev1.ConfigMap, next metav1.ObjectMeta) (*corev1.ConfigMap, bool) {
	var change routeChange
	routes, err := ParseRoutes(previous)
	if err != nil || json.Unmarshal([]byte(next.Annotations[changeAnnotation]), &change) != nil || change.Base != previous.ResourceVersion {
		return nil, false
	}
	routes = append(without(routes, change.Removed), change.Added...)
	slices.SortStableFunc(routes, func(a, b Route) int { return cmp.Compare(a.Node, b.Node) })
	list, err := json.Marshal(routes)
	return &corev1.ConfigMap{ObjectMeta: next, Data: map[string]string{RoutesKey: string(list)}}, err == nil
}

// without returns those of routes that are not among others.
func without(routes, others []Route) []Route {
	return slices.DeleteFunc(slices.Clone(routes), sets.New(others...).Has)
}
