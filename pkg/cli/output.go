package cli

import (
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

// format is the value of -o.
type format string

func formats() []string { return []string{"text", "json", "yaml"} }

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(value string) error {
	if !slices.Contains(formats(), value) {
		return errors.New("use text, json or yaml")
	}
	*f = format(value)
	return nil
}

func (f *format) addTo(cmd *cobra.Command) {
	*f = "text"
	cmd.Flags().VarP(f, "output", "o", "text, json or yaml")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats(), cobra.ShellCompDirectiveNoFileComp))
}

// printable has a form for people beside its JSON one.
type printable interface{ WriteText(io.Writer) error }

func (f *format) print(out io.Writer, value printable) error {
	switch *f {
	case "json":
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	case "yaml":
		data, err := yaml.Marshal(value)
		if err != nil {
			return err
		}
		_, err = out.Write(data)
		return err
	default:
		return value.WriteText(out)
	}
}

// verbose reports whether -v is given.
func verbose(cmd *cobra.Command) bool {
	given, _ := cmd.Flags().GetBool("verbose") // every command has the flag
	return given
}

// logger is quiet for people's commands unless -v asks. The hidden roles are daemons, and log.
func logger(cmd *cobra.Command) *slog.Logger {
	level := slog.LevelInfo
	if verbose(cmd) {
		level = slog.LevelDebug
	} else if !cmd.HasParent() || !cmd.Parent().Hidden {
		// klog hands its errors over whatever the level.
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
}

func requireRoot(cmd *cobra.Command) error {
	if os.Geteuid() != 0 {
		return errors.New(cmd.CommandPath() + " needs root: run it again with sudo")
	}
	return nil
}
