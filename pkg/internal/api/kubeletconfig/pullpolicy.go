package kubeletconfig

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	utilversion "k8s.io/apimachinery/pkg/util/version"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"
)

// pullCredentialsGate is on by default from Kubernetes 1.35.
const pullCredentialsGate = "KubeletEnsureSecretPulledImages"

// VerifiesPullCredentials reports whether a kubelet requires a pod's pull credentials for an image that the node has already.
// repository is written as in the pod. pulled says that the kubelet has a record of pulling the image.
func (s Settings) VerifiesPullCredentials(version, repository string, pulled bool) bool {
	var config kubeletv1beta1.KubeletConfiguration
	_ = json.Unmarshal(s.Config, &config) // what cannot be read is not set
	on, set := config.FeatureGates[pullCredentialsGate]
	if byFlag, err := strconv.ParseBool(s.Flags.Pairs("feature-gates", "=")[pullCredentialsGate]); err == nil {
		on = byFlag
	} else if !set {
		parsed, err := utilversion.ParseGeneric(version)
		on = err != nil || parsed.AtLeast(utilversion.MajorMinor(1, 35))
	}
	if !on {
		return false
	}
	switch cmp.Or(config.ImagePullCredentialsVerificationPolicy, kubeletv1beta1.NeverVerifyPreloadedImages) {
	case kubeletv1beta1.NeverVerify:
		return false
	case kubeletv1beta1.NeverVerifyPreloadedImages:
		return pulled
	case kubeletv1beta1.NeverVerifyAllowlistedImages:
		return !slices.ContainsFunc(config.PreloadedImagesVerificationAllowlist, func(pattern string) bool {
			prefix, wildcard := strings.CutSuffix(pattern, "*")
			return pattern == repository || wildcard && strings.HasPrefix(repository, prefix)
		})
	default:
		return true
	}
}
