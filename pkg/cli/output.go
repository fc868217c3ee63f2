package cli

import (
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"slices"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// outputFlag is the value of -o. It prints a command's result in the chosen format.
type outputFlag struct {
	format string
	cmd    *cobra.Command
}

func outputFormats() []string { return []string{"text", "json", "yaml"} }

func (f *outputFlag) String() string { return f.format }
func (f *outputFlag) Type() string   { return "format" }
func (f *outputFlag) isText() bool   { return f.format == "text" }

func (f *outputFlag) Set(format string) error {
	if !slices.Contains(outputFormats(), format) {
		return errors.New("use text, json or yaml")
	}
	f.format = format
	return nil
}

func (f *outputFlag) addTo(cmd *cobra.Command) {
	*f = outputFlag{format: "text", cmd: cmd}
	cmd.Flags().VarP(f, "output", "o", "text, json or yaml")
	completeFlag(cmd, "output", outputFormats())
}

// stepsWriter returns where a command shows its steps: standard output, unless a script reads that.
func (f *outputFlag) stepsWriter() io.Writer {
	if f.isText() {
		return f.cmd.OutOrStdout()
	}
	return f.cmd.ErrOrStderr()
}

// printable is a command's result. It marshals as JSON, and has a text form for people.
type printable interface{ WriteText(io.Writer) error }

// print writes value to standard output.
func (f *outputFlag) print(value printable) error {
	out := f.cmd.OutOrStdout()
	switch f.format {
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
	}
	return value.WriteText(out)
}

// printResult takes the results of a call. It returns the error if there is one, and otherwise prints the value.
func (f *outputFlag) printResult(value printable, err error) error {
	if err != nil {
		return err
	}
	return f.print(value)
}

// verbose reports whether -v is given.
func verbose(cmd *cobra.Command) bool {
	given, _ := cmd.Flags().GetBool("verbose") // every command has the flag
	return given
}

// logger returns a logger to standard error. Without -v it discards everything, except for the hidden commands, which are daemons.
func logger(cmd *cobra.Command) *slog.Logger {
	level := slog.LevelInfo
	if verbose(cmd) {
		level = slog.LevelDebug
	} else if !cmd.HasParent() || !cmd.Parent().Hidden {
		// A higher level would not do: klog passes on its errors at every level.
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
}

// newReporter returns a Reporter that shows a command's steps on standard error.
func newReporter(cmd *cobra.Command) *ui.Reporter {
	return ui.NewReporter(cmd.ErrOrStderr()).Verbose(verbose(cmd))
}

// runStep calls do, shows it as a step with that name, and returns its results.
func runStep[T any](cmd *cobra.Command, name string, do func() (T, error)) (result T, err error) {
	err = newReporter(cmd).Step(name, func(*ui.Step) (err error) {
		result, err = do()
		return err
	})
	return result, err
}
