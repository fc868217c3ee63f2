package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

func renewEverywhere(*cobra.Command) error {
	return usageError{errors.New("renewal is for one node at a time\nrun 'bootlet certs renew --local' on each")}
}
