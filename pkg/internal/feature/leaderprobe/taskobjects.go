package leaderprobe

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509/pkix"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	certutil "k8s.io/client-go/util/cert"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/admission"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

const (
	// taskName is the name of each task's object in names.CanaryNamespace.
	taskName = "leader-task"
	// CanaryRequest is the name of the request for a certificate that the controller manager must sign.
	CanaryRequest = "bootlet-leader-task"
)

// taskClient is the typed client of one resource.
type taskClient[T metav1.Object] interface {
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Get(context.Context, string, metav1.GetOptions) (T, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

// createAnew replaces what an interrupted probe has left with object, and returns the test object for which done decides.
// done gets the error of reading it, since being deleted is one task.
func createAnew[T metav1.Object](ctx context.Context, client taskClient[T], object T, done func(context.Context, T, error) (bool, error),
) (created T, _ testObject, err error) {
	name := object.GetName()
	remove := func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
		defer cancel()
		// With any other policy, the deletion would wait for the garbage collector. The next probe tries again after an error.
		_ = client.Delete(ctx, name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	}
	if created, err = client.Create(ctx, object, metav1.CreateOptions{}); apierrors.IsAlreadyExists(err) {
		remove(ctx)
		created, err = client.Create(ctx, object, metav1.CreateOptions{})
	}
	return created, testObject{remove: remove, processed: func(ctx context.Context) (bool, error) {
		current, err := client.Get(ctx, name, metav1.GetOptions{})
		return done(ctx, current, err)
	}}, err
}

// createUntil is createAnew for a task that is done when the object meets a condition.
func createUntil[T metav1.Object](ctx context.Context, client taskClient[T], object T, holds func(T) bool) (testObject, error) {
	_, test, err := createAnew(ctx, client, object, func(_ context.Context, current T, err error) (bool, error) {
		return err == nil && holds(current), err
	})
	return test, err
}

// taskTemplate returns the selector and the pod template of a workload. No workload has a replica, so no pod is made.
func (p Prober) taskTemplate(kind string) (*metav1.LabelSelector, corev1.PodTemplateSpec) {
	labels := map[string]string{names.AppLabel: taskName + "-" + kind}
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: p.unschedulablePod()}
	return &metav1.LabelSelector{MatchLabels: labels}, template
}

func taskMeta() metav1.ObjectMeta { return metav1.ObjectMeta{Name: taskName} }

func (p Prober) createDeployment(ctx context.Context) (testObject, error) {
	// A paused Deployment makes no ReplicaSet, which would be left if the garbage collector is off.
	object := &appsv1.Deployment{ObjectMeta: taskMeta(), Spec: appsv1.DeploymentSpec{Replicas: new(int32(0)), Paused: true}}
	object.Spec.Selector, object.Spec.Template = p.taskTemplate("deployment")
	return createUntil(ctx, p.Client.AppsV1().Deployments(names.CanaryNamespace), object,
		func(d *appsv1.Deployment) bool { return d.Status.ObservedGeneration > 0 })
}

func (p Prober) createReplicaSet(ctx context.Context) (testObject, error) {
	object := &appsv1.ReplicaSet{ObjectMeta: taskMeta(), Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(0))}}
	object.Spec.Selector, object.Spec.Template = p.taskTemplate("replica-set")
	return createUntil(ctx, p.Client.AppsV1().ReplicaSets(names.CanaryNamespace), object,
		func(s *appsv1.ReplicaSet) bool { return s.Status.ObservedGeneration > 0 })
}

func (p Prober) createStatefulSet(ctx context.Context) (testObject, error) {
	object := &appsv1.StatefulSet{ObjectMeta: taskMeta(), Spec: appsv1.StatefulSetSpec{Replicas: new(int32(0)), ServiceName: taskName}}
	object.Spec.Selector, object.Spec.Template = p.taskTemplate("stateful-set")
	return createUntil(ctx, p.Client.AppsV1().StatefulSets(names.CanaryNamespace), object,
		func(s *appsv1.StatefulSet) bool { return s.Status.ObservedGeneration > 0 })
}

// createJob creates a suspended Job, to which the controller manager adds a condition.
func (p Prober) createJob(ctx context.Context) (testObject, error) {
	object := &batchv1.Job{ObjectMeta: taskMeta(), Spec: batchv1.JobSpec{Suspend: new(true)}}
	_, object.Spec.Template = p.taskTemplate("job")
	object.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	return createUntil(ctx, p.Client.BatchV1().Jobs(names.CanaryNamespace), object,
		func(j *batchv1.Job) bool { return len(j.Status.Conditions) > 0 })
}

// createService creates a Service that selects no pod, and gets an empty EndpointSlice. It is headless, so kube-proxy ignores it.
func (p Prober) createService(ctx context.Context) (testObject, error) {
	object := &corev1.Service{ObjectMeta: taskMeta()}
	object.Spec = corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: map[string]string{names.AppLabel: taskName}}
	_, test, err := createAnew(ctx, p.Client.CoreV1().Services(names.CanaryNamespace), object,
		func(ctx context.Context, service *corev1.Service, err error) (bool, error) {
			if err != nil {
				return false, err
			}
			made, err := p.Client.DiscoveryV1().EndpointSlices(names.CanaryNamespace).List(ctx, metav1.ListOptions{})
			return err == nil && slices.ContainsFunc(made.Items, func(s discoveryv1.EndpointSlice) bool {
				return metav1.IsControlledBy(&s, service)
			}), err
		})
	// The slice would stay if the garbage collector is off.
	removeService := test.remove
	test.remove = func(ctx context.Context) {
		removeService(ctx)
		ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
		defer cancel()
		_ = p.Client.DiscoveryV1().EndpointSlices(names.CanaryNamespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
	}
	return test, err
}

// createOrphan creates a ConfigMap whose owner does not exist.
func (p Prober) createOrphan(ctx context.Context) (testObject, error) {
	object := &corev1.ConfigMap{ObjectMeta: taskMeta()}
	object.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "absent", UID: uuid.NewUUID()}}
	_, test, err := createAnew(ctx, p.Client.CoreV1().ConfigMaps(names.CanaryNamespace), object,
		func(_ context.Context, _ *corev1.ConfigMap, err error) (bool, error) {
			return apierrors.IsNotFound(err), kube.IgnoreNotFound(err)
		})
	return test, err
}

// requestCertificate requests and approves a serving certificate, for a name that cannot exist and a key that is thrown away.
func (p Prober) requestCertificate(ctx context.Context) (testObject, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return testObject{}, err
	}
	subject := &pkix.Name{CommonName: names.NodeUserPrefix + CanaryRequest, Organization: []string{names.NodesGroup}}
	request, err := certutil.MakeCSR(key, subject, []string{CanaryRequest + ".invalid"}, nil)
	if err != nil {
		return testObject{}, err
	}
	type csr = certificatesv1.CertificateSigningRequest
	object := &csr{ObjectMeta: metav1.ObjectMeta{Name: CanaryRequest}, Spec: certificatesv1.CertificateSigningRequestSpec{
		Request: request, SignerName: certificatesv1.KubeletServingSignerName,
		Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageServerAuth},
	}}
	created, test, err := createAnew(ctx, p.Client.CertificatesV1().CertificateSigningRequests(), object,
		func(_ context.Context, current *csr, err error) (bool, error) {
			if err != nil {
				return false, err
			}
			signed := pki.Certificates(current.Status.Certificate)
			return len(signed) > 0 && time.Until(signed[0].NotAfter) >= minValidity, nil
		})
	if err != nil {
		return test, err
	}
	return test, admission.RecordDecision(ctx, p.Client, created, admission.Decision{
		Outcome: admission.Approve, Reason: "LeaderTask", Message: "It tests that the controller manager signs certificates.",
	})
}

// minValidity is just under an hour. A node that is off for longer than its certificate lives cannot return by itself.
const minValidity = 55 * time.Minute

// watchCanaryPod returns the test object for the pod that the scheduler has already processed, and must not have bound.
func (p Prober) watchCanaryPod(context.Context) (testObject, error) {
	return testObject{processed: func(ctx context.Context) (bool, error) {
		pod, err := p.Client.CoreV1().Pods(names.CanaryNamespace).Get(ctx, canaryPod, metav1.GetOptions{})
		return err == nil && pod.Spec.NodeName == "", err
	}}, nil
}
