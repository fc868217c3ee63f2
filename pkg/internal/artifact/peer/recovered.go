package peer

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"
)

// recoveredPath is followed by the IP address of a control-plane node of a recovered cluster.
const recoveredPath = "/v1/recovered/"

// recoveredHandler passes on the address that another control-plane node announces.
func recoveredHandler(announced func(address string)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		address, err := netip.ParseAddr(r.PathValue("address"))
		if err != nil {
			http.Error(w, "a server is named by its IP address", http.StatusBadRequest)
			return
		}
		announced(address.String())
	}
}

// AnnounceRecovery tells the first node that answers where the recovered cluster runs. It needs a ControlPlaneClient.
func (c Client) AnnounceRecovery(ctx context.Context, server string) error {
	return c.first(ctx, http.MethodPost, recoveredPath+server, func(http.RoundTripper, *url.URL, []byte) error { return nil })
}
