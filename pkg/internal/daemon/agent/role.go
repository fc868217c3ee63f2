package agent

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// roleRecord names the Node object on which this control-plane node last had its role.
type roleRecord struct {
	NodeUID types.UID `json:"nodeUID"`
}

// restoreRole labels this node's Node if it was deleted, and has registered again without the control plane's role, while the host
// is still part of the control plane. A label that the user has removed from the same Node stays removed.
func (a *agent) restoreRole(ctx context.Context) error {
	own, known := a.api.ownNode()
	if !known || a.settings.Adopted() {
		return nil
	}
	file := statefile.File[roleRecord]{Dir: a.node.StateDirs(), Name: "role.json", Version: 1}
	record, _ := file.Read() // without a record, no role is restored
	if record.NodeUID == own.UID {
		return nil
	} else if names.IsControlPlane(own.Labels) {
		return file.Write(roleRecord{NodeUID: own.UID})
	}
	admin, isControlPlane := a.adminConfig()
	if record.NodeUID == "" || !isControlPlane {
		return nil
	}
	if member, err := a.isControlPlaneMember(ctx); err != nil || !member {
		return err
	}
	client, err := kubernetes.NewForConfig(admin)
	if err != nil {
		return err
	}
	a.log.Info("the Node has registered again without its role, and gets it back")
	return a.installHost().LabelControlPlane(ctx, client)
}

// isControlPlaneMember reports whether this host is a member of etcd or, with an external etcd, is listed among the API servers.
func (a *agent) isControlPlaneMember(ctx context.Context) (bool, error) {
	if !a.node.Has(nodestate.EtcdManifest) {
		return a.node.Servers().Local, nil
	}
	client, err := a.installHost().DialEtcd()
	if err != nil {
		return false, err
	}
	members, err := client.Members(ctx)
	return etcd.MemberAt(members, a.settings.Addresses[0]).ID != 0, err
}
