package status

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestAnAPIServerWithoutNodeRestrictionIsNamed(t *testing.T) {
	for flags, warns := range map[string]bool{
		"--enable-admission-plugins=AlwaysPullImages": true,
		"--v=2": true,
		"--enable-admission-plugins=NodeRestriction,AlwaysPullImages":                            false,
		"--enable-admission-plugins=AlwaysPullImages --enable-admission-plugins NodeRestriction": false,
		"--disable-admission-plugins=NodeRestriction":                                            false,
	} {
		facts := healthy(t)
		facts.DaemonSets[0].Spec.Template.Spec.Containers = []corev1.Container{{Command: strings.Fields("kube-apiserver " + flags)}}
		if got := Evaluate(*facts).Warnings; strings.Contains(strings.Join(got, ""), "NodeRestriction") != warns {
			t.Errorf("%s: got %q", flags, got)
		}
	}
}
