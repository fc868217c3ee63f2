package cli

import "github.com/spf13/cobra"

func commands() []*cobra.Command {
	return []*cobra.Command{
		newUp(), newPreflight(), newRender(), newStart(), newJoin(), newToken(), newNode(), newKubelet(), newStatus(),
		newBackup(), newRecover(), newBundle(), newDiagnose(), newCerts(), newUpgrade(), newOperation(),
		newImage(), newReset(), newAdopt(), newEject(), newVersion(), newInternal(),
	}
}
