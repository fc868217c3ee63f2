package certs

import (
	"crypto/x509"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// dropAll leaves a control-plane node with its signers alone.
func (f files) dropAll(cluster config.Cluster, ca *x509.Certificate) error {
	signers := map[string]*x509.Certificate{}
	for _, tree := range pki.Trees(cluster) {
		authority, err := f.authority(tree.File)
		if err != nil {
			return err
		}
		signers[tree.File] = authority.Signer()
	}
	if !signers[pki.ClusterCA].Equal(ca) {
		return hint.Errorf("this node still signs with the old CA, so that stays").Fix(rotateAgain)
	}
	if err := f.drop(signers, f.leaves(cluster)); err != nil {
		return err
	}
	if err := f.shareTrust(cluster); err != nil {
		return err
	}
	dir := f.nextKeys().Dir[0]
	return f.change(func() error { return errors.Join(os.RemoveAll(dir), fsutil.SyncDir(filepath.Dir(dir))) })
}

// drop makes each bundle hold only its signer, unless that would disown one of leaves.
func (f files) drop(signers map[string]*x509.Certificate, leaves []leaf) error {
	var old []string
	for _, l := range leaves {
		h, err := f.inspect(l)
		if err != nil {
			return err
		}
		if h.cert != nil && !h.signedBy(signers[l.authority]) {
			old = append(old, l.path)
		}
	}
	if len(old) > 0 {
		return hint.Errorf("the old CA stays, since this node still has certificates of it: %s", strings.Join(old, ", ")).
			Fix("run 'bootlet certs renew --local' here, then retry")
	}
	for _, name := range slices.Sorted(maps.Keys(signers)) {
		if err := f.write(inPKI(name+".crt"), pki.Bundle(signers[name]), public); err != nil {
			return err
		}
	}
	return nil
}

// DependsOnOld names what keeps a node from doing without the old CA, given its report and the next CA in PEM:
// the cluster's leaves that another signed, and ca.crt if that lacks it. A node that has reported nothing lacks it.
func DependsOnOld(certificates []report.Certificate, public string) []string {
	var id string
	if ca, err := parsePublic(public); err == nil {
		id = issuerID(ca)
	}
	ofCluster := []string{
		inPKI(pki.APIServer + ".crt"), inPKI(pki.KubeletAPIClient + ".crt"), nodestate.KubeletClientCert, nodestate.KubeletServerCert,
	}
	for _, user := range assetdir.Users(config.Cluster{Endpoint: nodestate.ProxyAddress}) { // only the files' names count
		ofCluster = append(ofCluster, kubeconfigPath(user))
	}
	var paths []string
	trusted := false
	for _, c := range certificates {
		isNew := id != "" && c.Issuer == id
		trusted = trusted || isNew && c.Path == nodestate.CAFile
		if !isNew && slices.Contains(ofCluster, c.Path) {
			paths = append(paths, c.Path)
		}
	}
	if !trusted {
		paths = append(paths, nodestate.CAFile)
	}
	slices.Sort(paths)
	return paths
}
