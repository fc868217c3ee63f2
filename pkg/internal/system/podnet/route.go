package podnet

import (
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// RoutesKey is the key of the routes ConfigMap that holds a JSON list of Route.
const RoutesKey = "routes.json"

// Route says that one node's pod range is reached through that node's address.
type Route struct {
	Node string `json:"node"`
	CIDR string `json:"cidr"`
	Via  string `json:"via"`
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
