package peer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

// accessPath gives the cluster's registries and proxy. They may hold passwords, so only nodes get them, and no token does.
const accessPath = "/v1/access"

func (s *fileServer) serveAccess(w http.ResponseWriter, _ *http.Request) {
	setup, err := s.setupFile.Read()
	if err == nil && setup.Role() != nodestate.ControlPlane {
		err = errors.New("this node has not finished joining the control plane")
	}
	if err != nil {
		s.sendError(w, err)
		return
	}
	_ = json.NewEncoder(w).Encode(setup.Cluster.Access) // the client sees an answer that is cut short
}

// Access returns the cluster's registries and proxy, from the first control-plane node that answers.
func (c Client) Access(ctx context.Context) (access config.Access, err error) {
	err = c.askAll(ctx, http.MethodGet, accessPath, func(_ http.RoundTripper, _ *url.URL, body []byte) error {
		access = config.Access{}
		// A decoder's error might quote a password.
		if json.Unmarshal(body, &access) != nil {
			return errors.New("its answer does not hold settings")
		}
		return nil
	})
	if err != nil {
		return config.Access{}, fmt.Errorf("ask the control-plane nodes for the cluster's registries and proxy: %w", err)
	}
	return access, nil
}
