package join

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/admission"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/feature/token"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// keyFile holds the node's new key, so that a killed run can return to the same request. A reboot or a refusal removes it.
const keyFile = nodestate.RunDir + "/join.key"

// enrol gets the node's certificate and its Node, and only then writes to the host.
func (j *joiner) enrol(ctx context.Context, step *ui.Step) (err error) {
	registered := false
	defer func() {
		// Once the Node is claimed, only this key can claim it again.
		if err == nil || ctx.Err() == nil && !registered {
			err = errors.Join(err, fsutil.Remove(j.Node.Path(keyFile)))
		}
	}()
	// An administrator made the file, or the token, for this very name.
	entitled := true
	if j.credential.Cert == nil {
		if entitled, err = j.requestCertificate(ctx, step); err != nil {
			return err
		}
	}
	if err := j.registerNode(ctx, step, entitled); err != nil {
		return err
	}
	registered = true
	if err := install.WriteCA(j.Node, j.api.ca); err != nil {
		return err
	}
	if j.setup.Role() == nodestate.Blank {
		j.setup = nodestate.SetupState{Phase: nodestate.Started, Cluster: j.Cluster, Joined: true}
		if j.ControlPlane {
			j.setup.Cluster = nodestate.WorkerPart(j.Cluster)
		}
		if err := j.Node.SetupFile().Write(j.setup); err != nil {
			return err
		}
	}
	return j.installCredential()
}

// requestCertificate gets the node's client certificate with the token. entitled says that the token was made for this node's name.
func (j *joiner) requestCertificate(ctx context.Context, step *ui.Step) (entitled bool, err error) {
	request, key, err := j.newRequest()
	if err != nil {
		return false, err
	}
	err = j.requestWithToken(ctx, step, "the node's certificate", func(ctx context.Context, client kubernetes.Interface) error {
		requests := client.CertificatesV1().CertificateSigningRequests()
		current, err := requests.Get(ctx, request.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			current, err = requests.Create(ctx, request, metav1.CreateOptions{})
		}
		if err != nil {
			return err
		}
		entitled = slices.Contains(current.Spec.Groups, token.NodeGroup(j.Settings.Name))
		j.credential = pki.Pair{Cert: current.Status.Certificate, Key: key}
		// This wait ends only when a person acts.
		if !admission.IsDecided(current) && len(current.Status.Certificate) == 0 {
			approve := "under the manual policy, run: bootlet node approve " + j.Settings.Name
			step.SetActivity(approve)
			return fmt.Errorf("request %s waits for approval; %s", current.Name, approve)
		}
		return admission.CheckSigned(current)
	})
	return entitled, err
}

// newRequest builds the node's CertificateSigningRequest. It reuses the key of an earlier run only for the same name and token.
func (j *joiner) newRequest() (*certificatesv1.CertificateSigningRequest, []byte, error) {
	heading := []byte(j.Settings.Name + " " + j.Token.ID + "\n")
	kept, _ := os.ReadFile(j.Node.Path(keyFile))
	key, same := bytes.CutPrefix(kept, heading)
	if !same {
		var err error
		if key, err = pki.NewKey(); err != nil {
			return nil, nil, err
		}
		if err := fsutil.WriteFile(j.Node.Path(keyFile), slices.Concat(heading, key), 0o600); err != nil {
			return nil, nil, err
		}
	}
	request, err := admission.NewRequest(j.Settings.Name, key)
	return request, key, err
}

// registerNode creates the Node, or claims it for this host's key.
// If two hosts were admitted under one name at once, only one succeeds. An entitled host may take over a claimed Node.
func (j *joiner) registerNode(ctx context.Context, step *ui.Step, entitled bool) error {
	identity, err := admission.Fingerprint(j.credential.Key)
	if err != nil {
		return err
	}
	return j.requestAsNode(ctx, step, "the Node", func(ctx context.Context, client kubernetes.Interface) error {
		nodes := client.CoreV1().Nodes()
		own, err := nodes.Get(ctx, j.Settings.Name, metav1.GetOptions{})
		exists := err == nil
		switch {
		case apierrors.IsNotFound(err) && j.setup.Role() == nodestate.ControlPlane && !j.ControlPlane:
			return wait.Permanent(hint.Errorf("this host was a control-plane node, and has the cluster's keys, which a worker must not").
				Fix("join with a token from 'bootlet token create --control-plane'; to make it a worker, run 'bootlet reset' first"))
		case apierrors.IsNotFound(err):
			own = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: j.Settings.Name}, Spec: corev1.NodeSpec{Taints: j.Settings.Taints}}
		case err != nil:
			return err
		case admission.IsClaimed(own) && own.Annotations[names.IdentityAnnotation] != identity && !entitled:
			return wait.Permanent(hint.Errorf("the name %s is in use: another host has just joined under it", own.Name).
				Fix("choose another with --node-name"))
		}
		metav1.SetMetaDataAnnotation(&own.ObjectMeta, names.IdentityAnnotation, identity)
		// A control-plane node's labels may be reserved ones, and are set with its administrator's credential.
		if !j.ControlPlane && (!exists || j.setup.Phase != nodestate.Finished) {
			if err := errors.Join(refusedLabels(j.Settings.Labels)...); err != nil {
				return wait.Permanent(err)
			}
			own.Labels = labels.Merge(own.Labels, j.Settings.Labels)
		}
		if err := j.refuseNodeChanges(j.Cluster.Node, own); err != nil {
			return wait.Permanent(err)
		}
		if !exists {
			_, err = nodes.Create(ctx, own, metav1.CreateOptions{})
		} else if _, err = nodes.Update(ctx, own, metav1.UpdateOptions{}); err == nil && len(j.Settings.Taints) > 0 &&
			j.setup.Role() == nodestate.Blank {
			step.Warn("the Node was there already, and a node may not change its own taints: set them with 'kubectl taint'")
		}
		if apierrors.IsInvalid(err) {
			return wait.Permanent(err)
		}
		return err
	})
}
