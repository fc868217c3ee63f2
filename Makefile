export CGO_ENABLED := 0
# Nothing here needs debug information. Without it, and with fewer collections, the compiler takes about 40% less CPU.
export GOFLAGS := $(shell go env GOFLAGS) -gcflags=all=-dwarf=false
export GOGC := 400
# The lab's programs live in sbin, which `su` leaves off the PATH.
export PATH := $(PATH):/usr/sbin:/sbin

E2E := go test -vet=off -tags e2e -count=1 -v ./e2e

.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help build dist docs generate flag-table fuzz lab lab-extras lab-versions lab-vm demo test test-all test-versions test-vm test-debian13 conformance unit lint bench chaos root

help: ## List the targets
	@awk -F':.*## ' '/^[a-z-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/bootlet
	go build -ldflags "-s -w" -o bin/bootlet ./cmd/bootlet

dist: ## Build a release's binaries, packages and checksums into dist/; takes TARGETS=linux/arm64
	@hack/dist/build.sh dist $(TARGETS)

docs: ## Regenerate the references in docs/ and the golden traces
	BOOTLET_WRITE_DOCS=1 go test -vet=off -count=1 ./pkg/cli ./pkg/internal/api/config ./pkg/internal/core/... -run 'Reference|Traces'

generate: ## Regenerate manifests/operations.yaml from the API types
	go build -C hack/tools/controller-gen -o $(CURDIR)/bin/ tool
	bin/controller-gen crd paths=./pkg/internal/api/v1alpha1 output:stdout >bin/operations.yaml
	mv bin/operations.yaml manifests/operations.yaml

flag-table: ## Write the tables of Kubernetes' flags and kubelet fields anew, from its source
	go run ./hack/cmd/flag-table

lab: root build ## Build bin/lab and all that its nodes need (root)
	@hack/parts/host.sh
	go build -o bin/lab ./hack/cmd/lab
	@hack/parts/build.sh

lab-extras: lab ## Add bare nodes, the add-ons, a second containerd and Debian's firewalls to the lab (root)
	@hack/parts/build.sh extras

lab-versions: lab ## Add the compiled releases and Debian's containerd to the lab (root)
	@hack/parts/build.sh versions

lab-vm: lab-extras ## Add a VM to the lab (root)
	@hack/parts/host.sh qemu-system-x86_64:qemu-system-x86 ssh:openssh-client
	@hack/parts/build.sh extras vm

demo: lab ## Bootstrap a cluster on a lab node called demo (root)
	bin/lab delete demo
	bin/lab create --preloaded demo
	bin/lab exec demo -- bootlet up
	bin/lab exec demo -- bootlet status
	@echo
	@echo "Use the cluster:  bin/lab exec demo -- kubectl get pods -A"
	@echo "Open a shell:     bin/lab exec -t demo -- bash"
	@echo "Remove it:        bin/lab delete demo"

unit: ## Run the unit tests, with the race detector where there are goroutines
	@hack/unit.sh

test: lab unit ## Run the unit tests and the core scenarios (root)
	$(E2E) -timeout 1h -run '^TestCore'

test-all: lab-extras unit ## Run the unit tests and every scenario that has no target of its own, unless it has passed for this build (root)
	@hack/scenarios.sh '^Test' '^Test(Chaos|Conformance|Debian13|Versions|VM)'

test-versions: lab-versions ## Run the core story on the newest Kubernetes, and on Debian's containerd (root)
	$(E2E) -timeout 2h -run '^TestVersions'

test-vm: lab-vm ## Run the core story, and NetworkPolicy, in a VM with cgroup v2 (root)
	$(E2E) -timeout 3h -run '^TestVM'

test-debian13: lab ## Run the core story on the newest Kubernetes, in a VM with a stock Debian 13 (root)
	@hack/parts/host.sh qemu-system-x86_64:qemu-system-x86 ssh:openssh-client
	@hack/parts/build.sh debian13
	$(E2E) -timeout 3h -run '^TestDebian13'

conformance: lab ## Run Kubernetes' conformance tests that have not passed yet, and some again during kubelet rollouts (root)
	@hack/parts/build.sh conformance
	$(E2E) -timeout 6h -run '^TestConformance'

chaos: lab ## Throw random faults at a cluster; takes SEED=, FAULTS= and NODES=, and goes on where it stopped (root)
	BOOTLET_CHAOS_SEED=$(SEED) BOOTLET_CHAOS_FAULTS=$(FAULTS) BOOTLET_CHAOS_NODES=$(NODES) $(E2E) -timeout 0 -run '^TestChaos'

bench: lab ## Compare bootlet with kubeadm; takes ARGS="-runs 5 -sections up" (root)
	go build -o bin/bench ./hack/bench
	env -u GOGC bin/bench $(ARGS)

fuzz: ## Fuzz each parser; takes FUZZTIME=30s
	@hack/fuzz.sh $(FUZZTIME)

lint: ## Run golangci-lint, which includes go vet
	@hack/lint.sh

root:
	@[ "$$(id -u)" = 0 ] || { \
		echo 'make $(MAKECMDGOALS) boots real nodes, which needs root. Run: sudo env "PATH=$$PATH" make $(MAKECMDGOALS)' >&2; \
		exit 1; }
