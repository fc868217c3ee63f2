#!/bin/bash
# scenarios.sh PATTERN [SKIP]: runs the scenarios whose names match PATTERN and not SKIP, one after another.
# A scenario that has passed is skipped until the product, the lab, the framework or its own file changes.
# The records and the logs are in bin/scenarios. Delete that directory to run everything again.
set -euo pipefail
cd "$(dirname "$0")/.."

records=$PWD/bin/scenarios
mkdir -p "$records"
go test -c -vet=off -tags e2e -o bin/e2e.test ./e2e

# The sources identify the build, since the binary also changes with a commit that touches only docs.
build=$(find go.mod go.sum cmd pkg manifests assets e2e/framework hack/lab hack/parts -type f ! -name '*_test.go' -print0 |
	LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum)

passed=0 skipped=0 failed=()
cd e2e
for scenario in $(../bin/e2e.test -test.list "$1" | grep -vE "${2:-^$}"); do
	key=$(cat - "$(grep -l "^func $scenario(" ./*_test.go)" <<<"$build" | sha256sum)
	if cmp -s - "$records/$scenario.passed" <<<"$key"; then
		echo "--- SKIP: $scenario has passed for this build"
		skipped=$((skipped + 1))
	elif ../bin/e2e.test -test.v -test.timeout 30m -test.run "^$scenario\$" 2>&1 | tee "$records/$scenario.log"; then
		echo "$key" >"$records/$scenario.passed"
		passed=$((passed + 1))
	else
		failed+=("$scenario")
	fi
done

for scenario in "${failed[@]}"; do
	echo "FAILED: $scenario; its log is $records/$scenario.log"
done
echo "$passed passed, ${#failed[@]} failed, $skipped skipped"
((${#failed[@]} == 0 && passed + skipped > 0))
