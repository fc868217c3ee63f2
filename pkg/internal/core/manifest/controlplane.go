package manifest

import (
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/core/extraargs"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
)

const (
	// nodeCriticalPriority is the value of system-node-critical, which no API fills in for a static pod.
	nodeCriticalPriority int32 = 2000001000
	// temporaryGraceSeconds is short, since a temporary pod stops only once its replacement serves.
	temporaryGraceSeconds int64 = 5
)

// part is a program of the control plane, and the Cluster's field that adds to it.
type part struct {
	name, field string
	extra       config.Component
}

func selfHostedParts(cluster config.Cluster) []part {
	return []part{
		{names.APIServer, "apiServer", cluster.APIServer},
		{names.ControllerManager, "controllerManager", cluster.ControllerManager},
		{names.Scheduler, "scheduler", cluster.Scheduler},
	}
}

// controlPlaneFiles returns etcd, the three DaemonSets and their temporary pods.
func controlPlaneFiles(cluster config.Cluster) ([]File, error) {
	components, err := decode[map[string]component]("components.yaml", values{cluster})
	if err != nil {
		return nil, err
	}
	known, err := versions.FlagsOf(cluster.KubernetesVersion)
	if err != nil {
		return nil, err
	}
	var files []File
	var problems []error
	if cluster.Etcd.External == nil {
		data, err := EtcdPod(cluster)
		problems = append(problems, err)
		files = append(files, manifestFile(BootstrapDir, "etcd.yaml", data))
	}
	for _, part := range selfHostedParts(cluster) {
		c := components[part.name].within(known, part.name)
		problems = append(problems, checkExtraArgs(known, part.name, part.field, part.extra.ExtraArgs))
		daemonSet, err := decode[appsv1.DaemonSet]("control-plane.yaml", struct {
			component
			Name, Image string
		}{c, part.name, kubernetesImage(cluster, part.name)})
		if err != nil {
			return nil, err
		}
		problems = append(problems, c.complete(&daemonSet.Spec.Template.Spec, part.field, part.extra))
		data, err := marshalWithoutStatus(&daemonSet)
		problems = append(problems, err)
		files = append(files, manifestFile(ManifestsDir, part.name+".yaml", data))
		data, err = TemporaryPod(&daemonSet, cluster)
		problems = append(problems, err)
		files = append(files, manifestFile(BootstrapDir, names.TemporaryPrefix+part.name+".yaml", data))
	}
	problems = append(problems, checkExtraArgs(known, names.Kubelet, "kubelet", cluster.Kubelet.ExtraArgs))
	return files, errors.Join(problems...)
}

// EtcdPod is the static pod of the node's etcd member.
func EtcdPod(cluster config.Cluster) ([]byte, error) {
	components, err := decode[map[string]component]("components.yaml", values{cluster})
	if err != nil {
		return nil, err
	}
	etcd, err := decode[corev1.Pod]("etcd.yaml", values{cluster})
	if err != nil {
		return nil, err
	}
	if err := components["etcd"].complete(&etcd.Spec, "etcd", cluster.Etcd.Component); err != nil {
		return nil, err
	}
	return marshalStatic(etcd, cluster)
}

func marshalStatic(pod corev1.Pod, cluster config.Cluster) ([]byte, error) {
	pod.Spec.Priority = new(nodeCriticalPriority)
	return MarshalStaticPod(&pod, cluster.Node.Name)
}

// TemporaryPod is the static pod that stands in for one of the control plane's DaemonSets until the pivot.
func TemporaryPod(daemonSet *appsv1.DaemonSet, cluster config.Cluster) ([]byte, error) {
	components, err := decode[map[string]component]("components.yaml", values{cluster})
	if err != nil {
		return nil, err
	}
	template := daemonSet.Spec.Template.DeepCopy()
	delete(template.Annotations, names.CheckpointAnnotation)
	spec := template.Spec
	// The node gets its role label from an API that this pod has yet to start.
	spec.NodeSelector, spec.ReadinessGates = nil, nil
	spec.TerminationGracePeriodSeconds = new(temporaryGraceSeconds)

	container := &spec.Containers[0]
	command := cmdline.WithoutShutdownDelay(container.Command)
	container.Command = append(command, extraargs.WithoutGiven(components[daemonSet.Name].TemporaryFlags, command)...)
	for i, variable := range container.Env {
		// Nor is there a Node yet to take the address from.
		if variable.Name == "HOST_IP" {
			container.Env[i] = corev1.EnvVar{Name: variable.Name, Value: cluster.AdvertiseAddress()}
		}
	}
	container.Env = append(container.Env, corev1.EnvVar{Name: names.ProvenEnv, Value: "true"})
	meta := metav1.ObjectMeta{Name: names.TemporaryPrefix + daemonSet.Name, Namespace: names.Namespace, Annotations: template.Annotations}
	return marshalStatic(corev1.Pod{ObjectMeta: meta, Spec: spec}, cluster)
}

func marshalWithoutStatus(daemonSet *appsv1.DaemonSet) ([]byte, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(daemonSet)
	if err != nil {
		return nil, err
	}
	delete(fields, "status")
	return yaml.Marshal(fields)
}
