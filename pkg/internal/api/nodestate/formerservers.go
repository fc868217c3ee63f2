package nodestate

import corev1 "k8s.io/api/core/v1"

// FormerServersKey is the ConfigMap key that holds the IPs of the control-plane nodes which recoveries have left out, as a JSON list.
const FormerServersKey = "former-servers.json"

// FormerServers returns the IPs under FormerServersKey. A list that is absent or damaged has none.
func FormerServers(published *corev1.ConfigMap) []string {
	if published == nil {
		return nil
	}
	addresses, _ := parseServerList(published.Data[FormerServersKey])
	return addresses
}
