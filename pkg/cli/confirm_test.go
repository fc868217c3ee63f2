package cli

import (
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestOnlyAYesConfirms(t *testing.T) {
	answers := map[string]bool{"y\n": true, " YES\r\n": true, "": false, "\n": false, "n\ny\n": false, "yesterday\n": false}
	for answer, confirmed := range answers {
		cmd := &cobra.Command{}
		cmd.SetContext(t.Context())
		cmd.SetIn(strings.NewReader(answer))
		cmd.SetErr(io.Discard)
		if err := confirm(cmd, "Reset this host?", "the reset"); (err == nil) != confirmed {
			t.Errorf("%q gives %v", answer, err)
		}
	}
}
