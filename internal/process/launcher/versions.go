package launcher

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
)

const defaultIndex = "https://pypi.org/simple"

// Versions returns the versions that may run of a package that the command names and
// does not pin. There is more than one where the launcher may prefer its cache.
func (p *Plan) Versions(ctx context.Context, pkg Package) ([]string, error) {
	if p.cached != "" {
		return []string{p.cached}, nil
	}
	for _, cmd := range unwrap(p.Command) {
		switch {
		case !slices.ContainsFunc(packages(cmd), func(named Package) bool { return named.Ecosystem == pkg.Ecosystem && named.Name == pkg.Name }):
		case pkg.Ecosystem == NPM:
			return p.npmVersions(ctx, cmd, pkg)
		default:
			return p.pypiVersions(ctx, cmd, pkg)
		}
	}
	return nil, errors.New("the command does not name the package")
}

func (p *Plan) npmVersions(ctx context.Context, cmd proc.Command, pkg Package) ([]string, error) {
	dir, err := filepath.Abs(cmd.Dir)
	if err != nil {
		return nil, err
	}
	// A tag is no constraint, and always means what the registry says.
	constraint, notRange := semver.NewConstraint(cmp.Or(pkg.wanted, "*"))
	satisfies := func(version string) bool {
		v, err := semver.NewVersion(version)
		return notRange == nil && err == nil && (pkg.wanted == "" || constraint.Check(v))
	}
	for parent := range ancestors(dir) {
		if own := readManifest(filepath.Join(parent, "node_modules", pkg.Name)).Version; satisfies(own) {
			return []string{own}, nil
		}
	}

	config := p.loadNPMConfig(cmd, dir)
	if config.settings["before"] != "" || config.settings["min-release-age"] != "" {
		return nil, errors.New("npm is set to choose versions by their date")
	}
	offline := config.settings["offline"] == "true"
	var versions []string
	for _, in := range findInstalls(config.cacheDir(), pkg.Name) {
		if offline || config.settings["prefer-offline"] == "true" || pkg.wanted != "" && satisfies(in.version) {
			versions = append(versions, in.version)
		}
	}
	if offline && len(versions) > 0 {
		return versions, nil
	}

	var document struct {
		Tags     map[string]string `json:"dist-tags"`
		Versions map[string]struct{}
	}
	if err := config.askNPM(ctx, p.client, pkg.Name, func(d *json.Decoder) error { return d.Decode(&document) }); err != nil {
		return nil, err
	}
	chosen := document.Tags[cmp.Or(config.settings["tag"], "latest")]
	if notRange != nil {
		chosen = document.Tags[pkg.wanted]
	} else if !satisfies(chosen) {
		chosen = ""
		for version := range document.Versions {
			if satisfies(version) && (chosen == "" || semver.MustParse(version).GreaterThan(semver.MustParse(chosen))) {
				chosen = version
			}
		}
	}
	if chosen == "" {
		return nil, fmt.Errorf("the registry has no version for %q", cmp.Or(pkg.wanted, "latest"))
	}
	return append(versions, chosen), nil
}

// pypiVersions asks the index that the command line or the environment names for its latest release.
func (p *Plan) pypiVersions(ctx context.Context, cmd proc.Command, pkg Package) ([]string, error) {
	if pkg.wanted != "" && pkg.wanted != "@latest" {
		return nil, errors.New("a range of versions is not resolved")
	}
	index := cmp.Or(cmd.Getenv("UV_DEFAULT_INDEX"), cmd.Getenv("UV_INDEX_URL"), defaultIndex)
	if program(cmd.Path) == "pipx" {
		index = cmp.Or(cmd.Getenv("PIP_INDEX_URL"), defaultIndex)
	}
	for i, arg := range cmd.Args {
		name, value, joined := strings.Cut(arg, "=")
		if !joined && i+1 < len(cmd.Args) {
			value = cmd.Args[i+1]
		}
		if inWordList(name, "--index --default-index --index-url -i") && strings.HasPrefix(value, "http") {
			index = value
		}
	}
	var document struct{ Info struct{ Version string } }
	url := strings.TrimSuffix(strings.TrimRight(index, "/"), "/simple") + "/pypi/" + pkg.Name + "/json"
	err := ask(ctx, httpclient.ForService(p.client, cmd.Getenv, nil), url, func(d *json.Decoder) error { return d.Decode(&document) })
	if err != nil || document.Info.Version == "" {
		return nil, cmp.Or(err, errors.New("the index names no latest version"))
	}
	return []string{document.Info.Version}, nil
}
