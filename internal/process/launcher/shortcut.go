package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

const registryWait = 2 * time.Second

// A Plan is how a command is started.
type Plan struct {
	// Command is what to run.
	Command proc.Command
	// Warning, unless it is empty, says that a cached version runs because the registry
	// could not be asked, and Advice says what to do about that.
	Warning, Advice string

	client *http.Client
	// cached is the version that Command runs without npx, or empty.
	cached string
	// writable, unless it is nil, reports whether the server could have written a file.
	writable func(path string) bool
	// install is nil unless Command is still to be replaced by what it installs.
	install func(context.Context, Runner) (proc.Command, error)
}

// AsWritten returns the plan that runs cmd itself.
func AsWritten(cmd proc.Command, client *http.Client) *Plan {
	return &Plan{Command: cmd, client: client}
}

// NewPlan has the cached package of "npx -y PACKAGE" run directly, which saves npm's
// start-up and its resident process. The plan is cmd itself unless the cache has the
// pinned version or, with none pinned, one that the registry does not know to be out
// of date. client is the host's, or nil.
func NewPlan(ctx context.Context, cmd proc.Command, client *http.Client) *Plan {
	return shortcut(ctx, AsWritten(cmd, client), withoutCmd(cmd))
}

// shortcut changes plan to run what npx has cached for cmd, if it can, and returns it.
func shortcut(ctx context.Context, plan *Plan, cmd proc.Command) *Plan {
	if program(cmd.Path) != "npx" || len(cmd.Args) < 2 || !inWordList(cmd.Args[0], "-y --yes") {
		return plan
	}
	spec := cmd.Args[1]
	name, wanted := splitNPM(spec)
	pkg, ok := parseNPM(spec)
	dir, err := filepath.Abs(cmd.Dir)
	if !ok || err != nil || pkg.Name != name || strings.HasPrefix(spec, "-") || inProject(dir, name) {
		return plan
	}

	config := plan.loadNPMConfig(cmd, dir)
	installs := findInstalls(config.cacheDir(), name)
	var chosen install
	switch tag := cmp.Or(wanted, config.settings["tag"], "latest"); {
	case pkg.Version != "":
		chosen, ok = withVersion(installs, pkg.Version)
	case tag != "latest" || len(installs) == 0:
		return plan
	case config.settings["offline"] == "true":
		chosen, ok = choose(installs, "")
	default:
		var latest string
		latest, err = config.askTag(ctx, plan.client, name, tag)
		chosen, ok = choose(installs, latest)
	}
	// When it is refused, npm may have credentials, and can say what is wrong.
	if !ok || errors.Is(err, errRefused) {
		return plan
	}
	if err != nil {
		plan.warnStale(name, chosen.version, err)
	}
	cmd.Args = slices.Clone(cmd.Args[2:])
	plan.Command, plan.cached = cmd.WithProgram(chosen.program), chosen.version
	return plan
}

func (p *Plan) warnStale(name, version string, err error) {
	p.Warning = printable.Line(fmt.Sprintf("running the cached %s@%s, because the registry could not be asked for a newer version: %v", name, version, err))
	p.Advice = "Check the network, and the registry, proxy and cafile in .npmrc. To run this version without asking, pin it."
}

// inProject reports whether npx would prefer a copy in or above dir to its cache.
func inProject(dir, name string) bool {
	for parent := range ancestors(dir) {
		modules := filepath.Join(parent, "node_modules")
		if exists(filepath.Join(modules, name)) || exists(filepath.Join(modules, ".bin", name)) {
			return true
		}
	}
	return readManifest(projectRoot(dir)).Name == name
}
