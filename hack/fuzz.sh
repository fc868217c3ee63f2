#!/bin/bash
# fuzz.sh [TIME [PATTERN]]: runs each fuzz target for so long. What one finds is saved in its package's testdata, and then fails `make unit`.
set -euo pipefail
cd "$(dirname "$0")/.."

status=0
while IFS=': (' read -r file _ target _; do
	echo "$target"
	go test "./$(dirname "$file")" -run '^$' -fuzz "^$target\$" -fuzztime "${1:-30s}" -fuzzminimizetime 20x </dev/null | tail -n 25 | sed '/^fuzz: elapsed/{h;d};${x;G}' || status=1
done < <(grep -r --include='*_test.go' "^func Fuzz${2:-}" pkg | sort)
exit $status
