# By scenario, the conformance tests that may fail in the lab, each with the limit that stops it.
TestConformanceDuringRollouts:
  "[sig-node] Probing container with readiness probe should not be ready before initial delay and never restart [NodeConformance] [Conformance]":
    &restart the lab's kubelet is 1.34, which after any restart reports each running container as Ready until it has set up its probes
  "[sig-node] Probing container with readiness probe that fails should never be ready and never restart [NodeConformance] [Conformance]":
    *restart
