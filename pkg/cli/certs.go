package cli

import "github.com/spf13/cobra"

func newCerts() *cobra.Command { return &cobra.Command{Use: "certs", Short: "Not built yet", Hidden: true} }
