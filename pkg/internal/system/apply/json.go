package apply

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	strictjson "sigs.k8s.io/json"
)

// document is one value of a file. An empty document's value is nil.
type document struct {
	line  int
	value any
}

// parseJSON reads one value, or several in a row as jq prints them.
func parseJSON(path string, text []byte) (documents []document, problems []error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	line, counted := 1, 0
	for {
		rest := bytes.TrimLeft(text[decoder.InputOffset():], " \t\n")
		start := len(text) - len(rest)
		line += bytes.Count(text[counted:start], []byte("\n"))
		counted = start

		var raw json.RawMessage
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return documents, problems
		} else if err != nil {
			// A Decoder's offsets skip the space between values, so the place comes from a second reading.
			if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(rest, &raw)); ok {
				line += bytes.Count(rest[:max(syntax.Offset-1, 0)], []byte("\n"))
			}
			return documents, append(problems, fmt.Errorf("%s:%d: not valid JSON: %w: check commas, quotes and brackets", path, line, err))
		}
		d := document{line: line}
		duplicates, err := strictjson.UnmarshalStrict(raw, &d.value, strictjson.DisallowDuplicateFields)
		for _, duplicate := range duplicates {
			problems = append(problems, fmt.Errorf("%s:%d: %w: keep one", path, line, duplicate))
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("%s:%d: %w", path, line, err))
			continue
		}
		documents = append(documents, d)
	}
}
