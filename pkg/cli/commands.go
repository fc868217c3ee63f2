package cli

import "github.com/spf13/cobra"

func commands() []*cobra.Command {
	return append(hostCommands(),
		newRender(), newToken(), newNode(), newKubelet(), newStatus(), newBackup(), newBundle(), newDiagnose(),
		newCerts(), newUpgrade(), newOperation(), newImage(), newVersion())
}
