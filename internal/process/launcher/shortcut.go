package launcher

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	trust "github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
)

const (
	registryWait     = 2 * time.Second
	maxRegistryBytes = 64 << 20
)

// Shortcut returns a command that runs the cached package of "npx -y PACKAGE"
// directly, which saves npm's start-up and its resident process. It returns cmd
// itself unless the cache has the pinned version or, with none pinned, one that
// the registry does not know to be out of date. A nil client means the default.
func Shortcut(ctx context.Context, cmd proc.Command, client *http.Client) proc.Command {
	if program(cmd.Path) != "npx" || len(cmd.Args) < 2 || !inWordList(cmd.Args[0], "-y --yes") {
		return cmd
	}
	spec := cmd.Args[1]
	name, wanted := splitNPM(spec)
	pkg, ok := parseNPM(spec)
	dir, err := filepath.Abs(cmd.Dir)
	if !ok || err != nil || pkg.Name != name || strings.HasPrefix(spec, "-") || inProject(dir, name) {
		return cmd
	}

	config := loadNPMConfig(cmd, dir)
	installs := findInstalls(config.cacheDir(), name)
	var chosen install
	switch tag := cmp.Or(wanted, config.settings["tag"], "latest"); {
	case pkg.Version != "":
		chosen, ok = withVersion(installs, pkg.Version)
	case tag != "latest" || len(installs) == 0:
		return cmd
	case config.settings["offline"] == "true":
		chosen, ok = choose(installs, "")
	default:
		latest, refused := askLatest(ctx, httpclient.ForService(client, cmd.Getenv, trust.TLS{}), config.registry(name), name)
		if refused {
			return cmd // npm may have credentials, and can say what is wrong
		}
		chosen, ok = choose(installs, latest)
	}
	if !ok {
		return cmd
	}
	cmd.Args = slices.Clone(cmd.Args[2:])
	return cmd.WithProgram(chosen.program)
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

// askLatest returns the registry's latest version of a package, or "" if there is
// no answer in time. refused means that the registry will not show the package.
func askLatest(ctx context.Context, client *http.Client, registry, name string) (latest string, refused bool) {
	ctx, cancel := context.WithTimeout(ctx, registryWait)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, registry+"/"+strings.Replace(name, "/", "%2f", 1), nil)
	if err != nil {
		return "", false
	}
	req.Header.Set("Accept", "application/vnd.npm.install-v1+json; q=1.0, application/json; q=0.8")
	req.Close = true // the next request comes only with a restart
	resp, err := client.Do(req)
	if err != nil {
		return "", false
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
		return latestTag(io.LimitReader(resp.Body, maxRegistryBytes)), false
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound:
		return "", true
	}
	return "", false
}

// latestTag reads a package's document only as far as its dist-tags, which
// usually come before megabytes of versions.
func latestTag(document io.Reader) string {
	decoder := json.NewDecoder(document)
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') {
		return ""
	}
	for {
		key, err := decoder.Token()
		if err != nil {
			return ""
		}
		if key == "dist-tags" {
			var tags struct{ Latest string }
			_ = decoder.Decode(&tags) // leaves Latest empty
			return tags.Latest
		}
		if decoder.Decode(new(json.RawMessage)) != nil {
			return ""
		}
	}
}
