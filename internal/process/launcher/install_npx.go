package launcher

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
)

// An npmInstall is the private copy of the packages of one npx command.
type npmInstall struct {
	config *npmConfig
	specs  []string
	// words are the program and its arguments. The program is empty if the package chooses it.
	words []string
	// dir is npm's prefix.
	dir string
}

func planNPX(ctx context.Context, plan *Plan, packages string) *Plan {
	cmd := plan.Command
	specs, options, words := splitNPX(cmd.Args)
	if script := cmp.Or(options["c"], options["call"]); script != "" {
		words = []string{"sh", "-c", script}
	} else if len(specs) == 0 && len(words) > 0 {
		specs, words = words[:1], append([]string{""}, words[1:]...)
	}
	if len(specs) == 0 || len(words) == 0 {
		return plan
	}
	config := plan.loadNPMConfig(cmd, cmd.Abs(""))
	if path := localProgram(config, specs, words[0]); path != "" {
		cmd.Args = words[1:]
		plan.Command = cmd.WithProgram(path)
		if pkg, ok := parseNPM(specs[0]); ok {
			plan.cached = localVersion(config, pkg.Name)
		}
		return plan
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", specs, config.registry(specs[0])))
	in := &npmInstall{config, specs, words, filepath.Join(packages, fmt.Sprintf("npm-%x", sum[:6]))}
	plan.install = in.install
	if in.isComplete() {
		in.checkCurrent(ctx, plan)
	} else if len(specs) == 1 && words[0] == "" && options["registry"] == "" && options["cache"] == "" {
		// What the user's own npx has cached needs no copy, since the server can only read it.
		cmd.Args = slices.Concat([]string{"-y"}, specs, words[1:])
		if options["offline"] == "true" {
			cmd = cmd.WithEnv("npm_config_offline=true")
		}
		if shortcut(ctx, plan, cmd).cached != "" {
			plan.install = nil
		}
	}
	return plan
}

// localProgram returns the program that npx would take from a project or a directory, or "".
func localProgram(c *npmConfig, specs []string, name string) string {
	if dir := c.cmd.Abs(specs[0]); name == "" && strings.ContainsAny(specs[0][:min(1, len(specs[0]))], "./") {
		return readManifest(dir).file(dir)
	}
	pkg, ok := parseNPM(specs[0])
	if !ok || len(specs) > 1 {
		return ""
	}
	for _, modules := range c.moduleDirs() {
		m := readManifest(filepath.Join(modules, pkg.Name))
		if wanted, err := semver.NewConstraint(pkg.wanted); pkg.wanted != "" {
			if have, bad := semver.NewVersion(m.Version); err != nil || bad != nil || !wanted.Check(have) {
				continue
			}
		}
		if path, ok := executable(filepath.Join(modules, ".bin", cmp.Or(name, m.program(), pkg.Name))); ok {
			return path
		}
	}
	return ""
}

func localVersion(c *npmConfig, name string) (version string) {
	for _, modules := range c.moduleDirs() {
		version = cmp.Or(version, readManifest(filepath.Join(modules, name)).Version)
	}
	return version
}

// moduleDirs returns where npx looks before it installs.
func (c *npmConfig) moduleDirs() (dirs []string) {
	for parent := range ancestors(c.dir) {
		dirs = append(dirs, filepath.Join(parent, "node_modules"))
	}
	return dirs
}

// lockFile is npm's record of what it has installed, and doneFile our copy of it from when the
// packages' scripts last succeeded.
func (in *npmInstall) lockFile() string { return filepath.Join(in.dir, "package-lock.json") }
func (in *npmInstall) doneFile() string { return filepath.Join(in.dir, "installed.json") }
func (in *npmInstall) modules() string  { return filepath.Join(in.dir, "node_modules") }

func (in *npmInstall) isComplete() bool {
	lock, _ := os.ReadFile(in.lockFile())
	done, err := os.ReadFile(in.doneFile())
	return err == nil && bytes.Equal(lock, done) && exists(in.modules())
}

// checkCurrent spares the plan its steps, unless a tag has moved or a local package may have changed.
func (in *npmInstall) checkCurrent(ctx context.Context, plan *Plan) {
	var version string
	for _, spec := range in.specs {
		pkg, ok := parseNPM(spec)
		if !ok && len(pathsIn(in.config.cmd, spec)) > 0 {
			return
		}
		version = readManifest(filepath.Join(in.modules(), pkg.Name)).Version
		tag := cmp.Or(pkg.wanted, in.config.settings["tag"], "latest")
		if _, notRange := semver.NewConstraint(tag); !ok || notRange == nil || in.config.settings["offline"] == "true" {
			continue
		}
		switch tagged, err := in.config.askTag(ctx, plan.client, pkg.Name, tag); {
		case errors.Is(err, errRefused), err == nil && tagged != version:
			return
		case err != nil:
			plan.warnStale(pkg.Name, version, err)
		}
	}
	plan.install = func(context.Context, Runner) (proc.Command, error) { return in.command() }
	if len(in.specs) == 1 {
		plan.cached = version
	}
}

// install fetches with the user's credentials and runs no script, and then runs the scripts without them.
func (in *npmInstall) install(ctx context.Context, run Runner) (proc.Command, error) {
	s := in.config.settings
	if agreed := cmp.Or(s["y"], s["yes"]); !in.isComplete() && (agreed == "false" || s["no"] != "" || s["no-install"] != "") {
		return proc.Command{}, &failure.Error{
			Class: failure.Permanent, Err: errors.New("the package is not installed, and npx is told not to install it"), Next: "Put -y before the package in args.",
		}
	}
	// To do without it could fetch another's package of the same name.
	if file := projectNPMRC(in.config.dir); in.config.project == "" && namesRegistry(file) {
		return proc.Command{}, &failure.Error{
			Class: failure.Permanent, Err: fmt.Errorf("%s names a registry, and the server can write that file", file),
			Next: "Install the package in the project, or start the server in another cwd with the registry in ~/.npmrc.",
		}
	}
	unlock, err := store.Lock(ctx, in.dir+".lock", time.Hour)
	if err != nil {
		return proc.Command{}, err
	}
	defer unlock()
	if err := os.MkdirAll(in.modules(), 0o700); err != nil {
		return proc.Command{}, err
	}
	if err := in.fetch(ctx, run); err != nil {
		return proc.Command{}, err
	}
	lock, err := os.ReadFile(in.lockFile())
	if err == nil && !in.isComplete() && bytes.Contains(lock, []byte(`"hasInstallScript"`)) {
		_, err = run(ctx, in.rebuild())
	}
	if err == nil {
		err = os.WriteFile(in.doneFile(), lock, 0o600)
	}
	if err != nil {
		return proc.Command{}, err
	}
	return in.command()
}

func namesRegistry(npmrc string) bool {
	text, _ := os.ReadFile(npmrc)
	return bytes.Contains(text, []byte("registry"))
}

func (in *npmInstall) npm() string {
	cmd := in.config.cmd
	return cmp.Or(cmd.Find(filepath.Join(filepath.Dir(cmd.Path), "npm")), cmd.Find("npm"), "npm")
}

func (in *npmInstall) fetch(ctx context.Context, run Runner) error {
	c := in.config
	// With another prefix, npm would not find the project's settings.
	project, _ := os.ReadFile(c.project)
	npmrc := filepath.Join(in.dir, ".npmrc")
	if err := os.WriteFile(npmrc, project, 0o600); err != nil {
		return err
	}
	defer os.Remove(npmrc)

	cache, user := filepath.Join(filepath.Dir(in.dir), "npm-cache"), c.path("userconfig", "~/.npmrc")
	step := Step{Read: append(pathsIn(c.cmd, slices.Concat(in.specs, []string{c.settings["cafile"]})...), user), Write: []string{in.dir, cache}, Fetches: true}
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return err
	}
	if c.settings["offline"] == "true" {
		cache = c.cacheDir()
		step.Read = append(step.Read, cache)
	}
	args := []string{"install"}
	_, options, _ := splitNPX(c.cmd.Args)
	for _, key := range slices.Sorted(maps.Keys(options)) {
		if len(key) > 2 && !inWordList(key, "yes call no-install") {
			args = append(args, "--"+key+"="+options[key])
		}
	}
	args = append(args, "--prefix="+in.dir, "--userconfig="+user, "--cache="+cache, "--ignore-scripts", "--install-links", "--package-lock", "--save",
		"--no-audit", "--no-fund", "--no-update-notifier", "--logs-max=0", "--")
	for _, spec := range in.specs {
		if pkg, ok := parseNPM(spec); ok && pkg.wanted == "" {
			spec += "@" + cmp.Or(c.settings["tag"], "latest") // Or npm would keep the range that it saved.
		}
		args = append(args, spec)
	}
	settings := strings.Join(slices.Collect(maps.Values(c.settings)), "\n")
	step.Command = stepCommand(c.cmd, func(_, value string) bool { return strings.Contains(settings, value) }, in.npm(), args...)
	_, err := run(ctx, step)
	return err
}

// credential matches the settings of npm that can hold one, as key=value.
var credential = lazy.Regexp(`(?i)^[^=]*(/|auth|password|token|key|otp|proxy)|://[^/]*@`)

func (in *npmInstall) rebuild() Step {
	cmd := stepCommand(in.config.cmd, func(_, _ string) bool { return false }, in.npm(), "rebuild", "--prefix="+in.dir, "--no-update-notifier")
	for key, value := range in.config.settings {
		if len(key) > 2 && !credential().MatchString(key+"="+value) && !inWordList(key, "cache userconfig prefix call") {
			cmd = cmd.WithEnv("npm_config_" + strings.ReplaceAll(key, "-", "_") + "=" + value)
		}
	}
	return Step{Command: cmd, Read: []string{in.dir}, Write: []string{in.modules()}}
}

// command returns what npx would run.
func (in *npmInstall) command() (proc.Command, error) {
	name := in.words[0]
	for dependency := range readManifest(in.dir).Dependencies {
		name = cmp.Or(name, readManifest(filepath.Join(in.modules(), dependency)).program())
	}
	cmd, bin := in.config.cmd, filepath.Join(in.modules(), ".bin")
	cmd = cmd.WithEnv("PATH=" + bin + string(filepath.ListSeparator) + cmd.Getenv("PATH"))
	cmd.Path, cmd.Args = cmd.Find(name), in.words[1:]
	if cmd.Path == "" {
		return cmd, &failure.Error{
			Class: failure.Permanent, Err: errors.New("the package does not have the one program that npx would run"),
			Next: "Name the package with --package in args, and then its program.",
		}
	}
	return cmd, nil
}
