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

// keyFile lets a run that was killed come back to the same request. It is gone after a boot, or a refusal.
const keyFile = nodestate.RunDir + "/join.key"

// enrol gets the node's certificate and its Node, and only then writes to the host.
func (r *run) enrol(ctx context.Context, step *ui.Step) (err error) {
	registered := false
	defer func() {
		// Once the Node is claimed, only this key leads back to it.
		if err == nil || ctx.Err() == nil && !registered {
			err = errors.Join(err, fsutil.Remove(r.Node.Path(keyFile)))
		}
	}()
	// An administrator made the file, or the token, for this very name.
	entitled := true
	if r.credential.Cert == nil {
		if entitled, err = r.requestCertificate(ctx, step); err != nil {
			return err
		}
	}
	if err := r.register(ctx, step, entitled); err != nil {
		return err
	}
	registered = true
	if err := install.CA(r.Node, r.api.ca); err != nil {
		return err
	}
	if r.setup.Role() == nodestate.Blank {
		r.setup = nodestate.SetupState{Phase: nodestate.Started, Cluster: r.Cluster, Joined: true}
		if r.ControlPlane {
			r.setup.Cluster = nodestate.WorkerPart(r.Cluster)
		}
		if err := r.Node.SetupFile().Write(r.setup); err != nil {
			return err
		}
	}
	return r.installCredential()
}

func (r *run) requestCertificate(ctx context.Context, step *ui.Step) (entitled bool, err error) {
	request, key, err := r.newRequest()
	if err != nil {
		return false, err
	}
	err = r.asToken(ctx, step, "the node's certificate", func(ctx context.Context, client kubernetes.Interface) error {
		requests := client.CertificatesV1().CertificateSigningRequests()
		current, err := requests.Get(ctx, request.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			current, err = requests.Create(ctx, request, metav1.CreateOptions{})
		}
		if err != nil {
			return err
		}
		entitled = slices.Contains(current.Spec.Groups, token.NodeGroup(r.Settings.Name))
		r.credential = pki.Pair{Cert: current.Status.Certificate, Key: key}
		// This wait ends only when a person acts.
		if !admission.Decided(current) && len(current.Status.Certificate) == 0 {
			approve := "under the manual policy, run: bootlet node approve " + r.Settings.Name
			step.Show(approve)
			return fmt.Errorf("request %s waits for approval; %s", current.Name, approve)
		}
		return admission.CheckSigned(current)
	})
	return entitled, err
}

// newRequest reuses the key of an earlier run only for the same name and token.
func (r *run) newRequest() (*certificatesv1.CertificateSigningRequest, []byte, error) {
	heading := []byte(r.Settings.Name + " " + r.Token.ID + "\n")
	kept, _ := os.ReadFile(r.Node.Path(keyFile))
	key, same := bytes.CutPrefix(kept, heading)
	if !same {
		var err error
		if key, err = pki.NewKey(); err != nil {
			return nil, nil, err
		}
		if err := fsutil.WriteFile(r.Node.Path(keyFile), slices.Concat(heading, key), 0o600); err != nil {
			return nil, nil, err
		}
	}
	request, err := admission.NewRequest(r.Settings.Name, key)
	return request, key, err
}

// register creates or claims the Node. Of two hosts that were admitted under one name at once, only one can.
func (r *run) register(ctx context.Context, step *ui.Step, entitled bool) error {
	identity, err := admission.Fingerprint(r.credential.Key)
	if err != nil {
		return err
	}
	return r.asNode(ctx, step, "the Node", func(ctx context.Context, client kubernetes.Interface) error {
		nodes := client.CoreV1().Nodes()
		own, err := nodes.Get(ctx, r.Settings.Name, metav1.GetOptions{})
		exists := err == nil
		switch {
		case apierrors.IsNotFound(err) && r.setup.Role() == nodestate.ControlPlane && !r.ControlPlane:
			return wait.Permanent(hint.Errorf("this host was a control-plane node, and has the cluster's keys, which a worker must not").
				Fix("join with a token from 'bootlet token create --control-plane'; to make it a worker, run 'bootlet reset' first"))
		case apierrors.IsNotFound(err):
			own = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: r.Settings.Name}, Spec: corev1.NodeSpec{Taints: r.Settings.Taints}}
		case err != nil:
			return err
		case admission.Claimed(own) && own.Annotations[names.IdentityAnnotation] != identity && !entitled:
			return wait.Permanent(hint.Errorf("the name %s is in use: another host has just joined under it", own.Name).
				Fix("choose another with --node-name"))
		}
		metav1.SetMetaDataAnnotation(&own.ObjectMeta, names.IdentityAnnotation, identity)
		// A control-plane node's may be reserved ones, and are set with its administrator's credential.
		if !r.ControlPlane && (!exists || r.setup.Phase != nodestate.Finished) {
			if err := errors.Join(refusedLabels(r.Settings.Labels)...); err != nil {
				return wait.Permanent(err)
			}
			own.Labels = labels.Merge(own.Labels, r.Settings.Labels)
		}
		if err := r.refuseNodeChanges(r.Cluster.Node, own); err != nil {
			return wait.Permanent(err)
		}
		if !exists {
			_, err = nodes.Create(ctx, own, metav1.CreateOptions{})
		} else if _, err = nodes.Update(ctx, own, metav1.UpdateOptions{}); err == nil && len(r.Settings.Taints) > 0 &&
			r.setup.Role() == nodestate.Blank {
			step.Warn("the Node was there already, and a node may not change its own taints: set them with 'kubectl taint'")
		}
		if apierrors.IsInvalid(err) {
			return wait.Permanent(err)
		}
		return err
	})
}
