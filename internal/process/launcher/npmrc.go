package launcher

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

const defaultRegistry = "https://registry.npmjs.org"

// npmConfig is the configuration that npm would see when run as cmd.
type npmConfig struct {
	cmd      proc.Command
	dir      string // the working directory, absolute
	settings map[string]string
	// project is the project's file, or empty if that is not to be believed.
	project string
}

// loadNPMConfig reads npm's sources, of which the first to set a key wins: npx's
// options, the environment, and then the project's, the user's and the installation's files.
func (p *Plan) loadNPMConfig(cmd proc.Command, dir string) *npmConfig {
	c := &npmConfig{cmd: cmd, dir: dir, settings: map[string]string{}}
	for _, entry := range cmd.Env {
		name, value, _ := strings.Cut(entry, "=")
		if key, ok := strings.CutPrefix(strings.ToLower(name), "npm_config_"); ok && value != "" {
			c.settings[strings.ReplaceAll(key, "_", "-")] = value
		}
	}
	_, options := parseNPX(cmd.Args)
	maps.Copy(c.settings, options)
	if file := projectNPMRC(dir); p.writable == nil || !p.writable(file) {
		c.project = file
		c.read(file)
	}
	c.read(c.path("userconfig", "~/.npmrc"))
	prefix := c.path("prefix", filepath.Dir(filepath.Dir(cmd.Path)))
	c.read(c.path("globalconfig", filepath.Join(prefix, "etc", "npmrc")))
	return c
}

func (c *npmConfig) read(file string) {
	data, _ := os.ReadFile(file) // most of these files do not exist
	for key, value := range parseNPMRC(string(data), c.cmd.Getenv) {
		if _, set := c.settings[key]; !set {
			c.settings[key] = value
		}
	}
}

var npmrcVariable = lazy.Regexp(`\$\{[^${}]+\}`)

func parseNPMRC(text string, getenv func(string) string) map[string]string {
	settings := map[string]string{}
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "[") {
			break // what is in a section is not npm's
		}
		key, value, ok := strings.Cut(line, "=")
		if !ok || line[0] == '#' || line[0] == ';' {
			continue
		}
		value = strings.TrimSpace(value)
		if n := len(value); n >= 2 && value[0] == value[n-1] && strings.ContainsAny(value[:1], `"'`) {
			value = value[1 : n-1]
		} else if i := strings.IndexAny(value, "#;"); i >= 0 {
			value = strings.TrimSpace(value[:i])
		}
		value = npmrcVariable().ReplaceAllStringFunc(value, func(ref string) string { return getenv(strings.Trim(ref, "${}?")) })
		key, isList := strings.CutSuffix(strings.TrimSpace(key), "[]")
		if isList {
			value = settings[key] + `\n` + value // Only ca is read, whose line breaks are written so.
		}
		settings[key] = value
	}
	return settings
}

// path returns a setting that names a file, made absolute.
func (c *npmConfig) path(key, fallback string) string {
	path := cmp.Or(c.settings[key], fallback)
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = filepath.Join(cmp.Or(c.cmd.Getenv("HOME"), c.cmd.Getenv("USERPROFILE")), rest)
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(c.dir, path)
	}
	return path
}

func (c *npmConfig) cacheDir() string {
	if runtime.GOOS == "windows" {
		return c.path("cache", filepath.Join(c.cmd.Getenv("LOCALAPPDATA"), "npm-cache"))
	}
	return c.path("cache", "~/.npm")
}

// registry returns the URL of the registry that has the named package.
func (c *npmConfig) registry(name string) string {
	scope, _, _ := strings.Cut(name, "/")
	return strings.TrimRight(cmp.Or(c.settings[scope+":registry"], c.settings["registry"], defaultRegistry), "/")
}

// getenv returns the command's variables, with npm's proxy settings over them. Either
// of its proxies serves both schemes.
func (c *npmConfig) getenv(name string) string {
	set := func(key string) string {
		if inWordList(c.settings[key], "false null") {
			return ""
		}
		return c.settings[key]
	}
	switch name {
	case "http_proxy", "https_proxy":
		return cmp.Or(set("https-proxy"), set("proxy"), c.cmd.Getenv(name))
	case "no_proxy":
		return cmp.Or(set("noproxy"), c.cmd.Getenv(name))
	}
	return c.cmd.Getenv(name)
}

// tls returns how npm verifies a registry. Its authorities replace the system's.
func (c *npmConfig) tls() *tls.Config {
	conf := &tls.Config{InsecureSkipVerify: c.settings["strict-ssl"] == "false"}
	bundle, err := os.ReadFile(c.path("cafile", ""))
	if err != nil {
		bundle = []byte(strings.ReplaceAll(c.settings["ca"], `\n`, "\n"))
	}
	if roots := x509.NewCertPool(); roots.AppendCertsFromPEM(bundle) {
		conf.RootCAs = roots
	}
	return conf
}

func projectNPMRC(dir string) string { return filepath.Join(projectRoot(dir), ".npmrc") }

// projectRoot returns the nearest directory that npm takes for a project's.
func projectRoot(dir string) string {
	for parent := range ancestors(dir) {
		if exists(filepath.Join(parent, "package.json")) || exists(filepath.Join(parent, "node_modules")) {
			return parent
		}
	}
	return dir
}

// ancestors yields dir and each directory above it.
func ancestors(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for at := dir; yield(at) && at != filepath.Dir(at); {
			at = filepath.Dir(at)
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
