package config

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestTheDefaultHome(t *testing.T) {
	const dotted, local = "/u/.hermes", "/local/hermes"
	for _, tc := range []struct{ goos, localAppData, stored, want string }{
		{"linux", "/local", "/local/hermes/mcp.toml", dotted},
		{"darwin", "", "", dotted},
		{"windows", "/local", "", local},
		{"windows", "", "", "/u/AppData/Local/hermes"},
		{"windows", "/local", "/u/.hermes /local/hermes/config.yaml", local},
		{"windows", "/local", "/u/.hermes/mcp.toml /local/hermes/config.yaml /local/hermes/mcp.toml", dotted},
		{"windows", "/local", "/u/.hermes/config.yaml", dotted},
		{"windows", "/local", "/u/.hermes/profiles /local/hermes/config.yaml", dotted},
		{"windows", "/local", "/u/.hermes/mcp-tokens", dotted},
		{"windows", "/local", "/u/.hermes/hermes-mcp /local/hermes/mcp.toml", local},
	} {
		exists := func(path string) bool { return slices.Contains(strings.Fields(tc.stored), filepath.ToSlash(path)) }
		got := defaultHomesOn(tc.goos, "/u", tc.localAppData).choose(exists)
		equal(t, tc.goos+" with "+tc.stored, filepath.ToSlash(got), tc.want)
	}
	equal(t, "with no user", defaultHomesOn("windows", "", "").choose(fileExists), "")
}

func TestTheEarlierWindowsHomeIsReadWithHermesOwn(t *testing.T) {
	stored := files{
		".hermes/mcp.toml":                       `mcp_servers.ours.command = "${OURS}-${BOTH}"`,
		".hermes/.env":                           "OURS=a\nBOTH=ours",
		".hermes/profiles/work/mcp.toml":         "",
		".hermes/profiles/own/config.yaml":       "mcp_servers: {own: {command: d}}",
		"local/hermes/config.yaml":               `mcp_servers: {theirs: {command: "${THEIRS}"}}`,
		"local/hermes/.env":                      "THEIRS=b\nBOTH=theirs",
		"local/hermes/profiles/work/config.yaml": "mcp_servers: {work: {command: c}}",
		"local/hermes/profiles/own/config.yaml":  "mcp_servers: {hidden: {command: e}}",
		"other/mcp.toml":                         "",
	}
	user := stored.write(t)
	t.Setenv("HOME", user)
	t.Setenv("USERPROFILE", user)
	t.Setenv("LOCALAPPDATA", filepath.Join(user, "local"))
	commands := func(opts ...Option) (all []string) {
		opts = append(opts, func(o *options) { o.goos = "windows" })
		c, err := Load(opts...)
		if err != nil {
			t.Fatal(err)
		}
		at, _ := Locate(opts...)
		equal(t, "the files", at.Files(), c.Files)
		for _, s := range c.Servers {
			all = append(all, s.Command)
		}
		return all
	}
	equal(t, "by default", commands(), []string{"b", "a-ours"})
	equal(t, "as the background gateway is told", commands(Home(filepath.Join(user, ".hermes"))), []string{"b", "a-ours"})
	equal(t, "a profile", commands(Profile("work")), []string{"c"})
	equal(t, "with a config.yaml of its own", commands(Profile("own")), []string{"d"})
	equal(t, "another home", commands(Home(filepath.Join(user, "other"))), nil)
}
