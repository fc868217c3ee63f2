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

// dropAllOldCAs removes the old CAs from a control-plane node's bundles and kubeconfigs, and deletes the rotation's key file.
// It refuses unless the node already signs with ca.
func (f nodeFiles) dropAllOldCAs(cluster config.Cluster, ca *x509.Certificate) error {
	signers := map[string]*x509.Certificate{}
	for _, tree := range pki.Trees(cluster) {
		authority, err := f.loadAuthority(tree.File)
		if err != nil {
			return err
		}
		signers[tree.File] = authority.Signer()
	}
	if !signers[pki.ClusterCA].Equal(ca) {
		return hint.Errorf("this node still signs with the old CA, so the old CA cannot be dropped").Fix(rotateAgain)
	}
	if err := f.dropOldCAs(signers, f.leaves(cluster)); err != nil {
		return err
	}
	if err := f.copyCAsToKubeconfigs(cluster); err != nil {
		return err
	}
	return f.removeNextKeys()
}

func (f nodeFiles) removeNextKeys() error {
	dir := f.nextKeysFile().Dir[0]
	return f.change(func() error { return errors.Join(os.RemoveAll(dir), fsutil.SyncDir(filepath.Dir(dir))) })
}

// dropOldCAs reduces each CA bundle to its entry in signers. It refuses while one of leaves is signed by another CA.
func (f nodeFiles) dropOldCAs(signers map[string]*x509.Certificate, leaves []leaf) error {
	var old []string
	for _, l := range leaves {
		stored, err := f.readLeaf(l)
		if err != nil {
			return err
		}
		if stored.cert != nil && !stored.signedBy(signers[l.authority]) {
			old = append(old, l.path)
		}
	}
	if len(old) > 0 {
		return hint.Errorf("the old CA stays, since this node still has certificates of it: %s", strings.Join(old, ", ")).
			Fix("run 'bootlet certs renew --local' here, then retry")
	}
	for _, name := range slices.Sorted(maps.Keys(signers)) {
		if err := f.write(inPKI(name+".crt"), pki.Bundle(signers[name]), publicMode); err != nil {
			return err
		}
	}
	return nil
}

// FilesThatNeedOldCA returns the files for which a node still needs the old CA, given its reported certificates and the next CA.
// Those are the cluster's leaves that another CA signed, and ca.crt if it lacks the next CA or the node has reported nothing.
func FilesThatNeedOldCA(certificates []report.Certificate, caPEM string) []string {
	var id string
	if ca, err := parseNextCA(caPEM); err == nil {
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
