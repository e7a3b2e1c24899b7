package main

import (
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
)

// stamp is set by the linker in a release: -ldflags "-X main.stamp=v1.2.3".
var stamp string

// version is the stamp, or else that of the module, which the go command takes from
// a tag or a commit.
func version() string {
	if stamp != "" {
		return stamp
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}

// A versionInfo is what `version --json` prints.
type versionInfo struct {
	Version   string   `json:"version"`
	Go        string   `json:"go"`
	Platform  string   `json:"platform"`
	Revisions []string `json:"revisions"`
}

func (a *app) versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "version",
		Short:             "Show the version, and the protocol revisions that it speaks",
		Args:              noArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		about := versionInfo{version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH, revision.Supported()}
		if *asJSON {
			return a.stdout.JSON(about)
		}
		a.stdout.Printf("hermes-mcp %s %s %s\nMCP %s\n", about.Version, about.Go, about.Platform, strings.Join(about.Revisions, ", "))
		return nil
	}
	return cmd
}
