package launcher

import (
	"cmp"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

// npxSwitches are the options of npm 11 that take no value, short forms included.
// npx gives any other the next argument, unless that is an option too.
const npxSwitches = `all allow-same-version audit bin-links browser bypass-2fa color commit-hooks
	description dev diff-ignore-all-space diff-name-only diff-no-prefix diff-text dry-run engine-strict
	expect-results force foreground-scripts format-package-lock fund git-tag-version global global-style
	if-present ignore-scripts include-attestations include-staged include-workspace-root init-private
	install-links json legacy-bundling legacy-peer-deps link long offline omit-lockfile-registry-resolved
	optional package-lock package-lock-only packages-all parseable prefer-dedupe prefer-offline
	prefer-online production progress provenance read-only rebuild-bundle save save-bundle save-dev
	save-exact save-optional save-peer save-prod shrinkwrap sign-git-commit sign-git-tag strict-peer-deps
	strict-ssl timing unicode update-notifier usage version versions workspaces workspaces-update yes
	always-spawn ignore-existing shell-auto-fallback no-install
	d dd ddd desc help iwr porcelain quiet readonly silent verbose ws a f g h l q s v y B D E H O P S ?`

// parseNPX returns the package specifiers in npx's arguments, and the settings.
func parseNPX(args []string) (specs []string, settings map[string]string) {
	specs, settings, operands := splitNPX(args)
	if len(specs) > 0 {
		return specs, settings // what follows is the name of a program in them
	}
	return operands[:min(1, len(operands))], settings
}

// splitNPX returns the values of --package, the other options, and what follows them.
func splitNPX(args []string) (specs []string, settings map[string]string, operands []string) {
	settings = map[string]string{}
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		option := args[0]
		args = args[1:]
		if option == "--" {
			break
		}
		key, value, joined := strings.Cut(strings.TrimLeft(option, "-"), "=")
		if !joined && len(args) > 0 && npxTakesValue(key, args[0]) {
			value, args = args[0], args[1:]
		}
		if key == "p" || key == "package" {
			specs = append(specs, value)
		} else {
			settings[key] = cmp.Or(value, "true")
		}
	}
	return specs, settings, args
}

func npxTakesValue(key, next string) bool {
	switch {
	case inWordList(key, "p package c call cache userconfig shell n npm node-arg"):
		return true
	case strings.HasPrefix(key, "no-"), key == "no", key == "local":
		// npx skips the next argument, but npm then takes it for the package.
		return false
	case strings.Trim(key, "yqsfdg") == "":
		return false // short switches, run together
	}
	return !inWordList(key, npxSwitches) && !strings.HasPrefix(next, "-")
}

var (
	npmName    = lazy.Regexp(`^(@[\w~-][\w.~-]*/)?[\w~-][\w.~-]*$`)
	npmVersion = lazy.Regexp(`^[=v]*(\d+\.\d+\.\d+(?:-[\w.-]+)?)(?:\+[\w.-]+)?$`)
	npmTarball = lazy.Regexp(`(?i)\.(tgz|tar\.gz|tar)$`)
)

// splitNPM splits name@wanted, where the name may begin with a scope's @.
func splitNPM(spec string) (name, wanted string) {
	scope := min(1, len(spec))
	name, wanted, _ = strings.Cut(spec[scope:], "@")
	return spec[:scope] + name, wanted
}

func parseNPM(spec string) (Package, bool) {
	name, wanted := splitNPM(spec)
	if target, aliased := strings.CutPrefix(wanted, "npm:"); aliased {
		name, wanted = splitNPM(target)
	}
	// A path or a URL, in either place, is not the registry's package.
	if !npmName().MatchString(name) || strings.ContainsAny(wanted, `:/\`) ||
		strings.HasPrefix(wanted, ".") || npmTarball().MatchString(spec) {
		return Package{}, false
	}
	p := Package{Ecosystem: NPM, Name: name, wanted: wanted}
	if match := npmVersion().FindStringSubmatch(wanted); match != nil {
		p.Version = match[1]
	}
	return p, true
}
