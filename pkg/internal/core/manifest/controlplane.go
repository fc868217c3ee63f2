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

// program is a control-plane program, with the name and the content of its field in the Cluster file.
type program struct {
	name, field string
	extra       config.Component
}

func selfHostedPrograms(cluster config.Cluster) []program {
	return []program{
		{names.APIServer, "apiServer", cluster.APIServer},
		{names.ControllerManager, "controllerManager", cluster.ControllerManager},
		{names.Scheduler, "scheduler", cluster.Scheduler},
	}
}

// controlPlaneFiles renders etcd's static pod, the three control-plane DaemonSets and their temporary pods.
func controlPlaneFiles(cluster config.Cluster) ([]File, error) {
	components, err := decodeTemplate[map[string]component]("components.yaml", templateData{cluster})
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
	for _, part := range selfHostedPrograms(cluster) {
		c := components[part.name].withoutUnsupportedFlags(known, part.name)
		problems = append(problems, checkFlagsSupported(known, part.name, part.field, part.extra.ExtraArgs))
		daemonSet, err := decodeTemplate[appsv1.DaemonSet]("control-plane.yaml", struct {
			component
			Name, Image string
		}{c, part.name, kubernetesImage(cluster, part.name)})
		if err != nil {
			return nil, err
		}
		problems = append(problems, c.addFlagsAndVolumes(&daemonSet.Spec.Template.Spec, part.field, part.extra))
		data, err := marshalWithoutStatus(&daemonSet)
		problems = append(problems, err)
		files = append(files, manifestFile(ManifestsDir, part.name+".yaml", data))
		data, err = TemporaryPod(&daemonSet, cluster)
		problems = append(problems, err)
		files = append(files, manifestFile(BootstrapDir, names.TemporaryPrefix+part.name+".yaml", data))
	}
	problems = append(problems, checkFlagsSupported(known, names.Kubelet, "kubelet", cluster.Kubelet.ExtraArgs))
	return files, errors.Join(problems...)
}

// EtcdPod renders the static pod of the node's etcd member.
func EtcdPod(cluster config.Cluster) ([]byte, error) {
	components, err := decodeTemplate[map[string]component]("components.yaml", templateData{cluster})
	if err != nil {
		return nil, err
	}
	etcd, err := decodeTemplate[corev1.Pod]("etcd.yaml", templateData{cluster})
	if err != nil {
		return nil, err
	}
	if err := components["etcd"].addFlagsAndVolumes(&etcd.Spec, "etcd", cluster.Etcd.Component); err != nil {
		return nil, err
	}
	return marshalStatic(etcd, cluster)
}

// marshalStatic returns a static pod's manifest, with the priority of system-node-critical.
func marshalStatic(pod corev1.Pod, cluster config.Cluster) ([]byte, error) {
	pod.Spec.Priority = new(nodeCriticalPriority)
	return MarshalStaticPod(&pod, cluster.Node.Name)
}

// TemporaryPod renders the static pod that runs in place of a control-plane DaemonSet until the pivot. It runs the DaemonSet's
// own command, so that its start counts as the test start of that command.
func TemporaryPod(daemonSet *appsv1.DaemonSet, cluster config.Cluster) ([]byte, error) {
	components, err := decodeTemplate[map[string]component]("components.yaml", templateData{cluster})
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
	container.Command = append(command, extraargs.WithoutOverridden(components[daemonSet.Name].TemporaryFlags, command)...)
	for i, variable := range container.Env {
		// There is no Node yet from which the downward API could take the address.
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
