package proc

import (
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/config"
)

const onWindows = runtime.GOOS == "windows"

// Environment returns what a server is started with, sorted by name: the part of
// parent that programs need in order to run and reach the network, the variables
// that the entry passes, and the entry's own on top.
func Environment(parent []string, s *config.Server) []string {
	return environment(parent, s, onWindows)
}

func environment(parent []string, s *config.Server, windows bool) []string {
	passed := make(map[string]bool, len(s.PassEnv))
	for _, name := range s.PassEnv {
		passed[envKey(name, windows)] = true
	}
	entries := make(map[string]string)
	for _, entry := range parent {
		name, _, ok := strings.Cut(entry, "=")
		key := envKey(name, windows)
		if ok && (s.Inherit || passed[key] || inherited(key) || windows && inheritedOnWindows(key)) {
			entries[key] = entry
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		entries[envKey(name, windows)] = name + "=" + s.Env[name]
	}
	return slices.Sorted(maps.Values(entries))
}

// envKey returns the form in which names are compared.
func envKey(name string, windows bool) string {
	if windows {
		return strings.ToUpper(name)
	}
	return name
}

func inherited(name string) bool {
	switch name {
	case "PATH", "HOME", "USER", "LANG", "LC_ALL", "TERM", "SHELL", "TMPDIR",
		"NODE_EXTRA_CA_CERTS", "DOCKER_HOST", "DISPLAY":
		return true
	}
	return strings.HasPrefix(name, "XDG_") || strings.HasPrefix(name, "SSL_CERT_") ||
		strings.HasSuffix(name, "_CA_BUNDLE") || strings.HasSuffix(strings.ToUpper(name), "_PROXY")
}

func inheritedOnWindows(name string) bool {
	switch name {
	case "ALLUSERSPROFILE", "APPDATA", "COMMONPROGRAMFILES", "COMMONPROGRAMFILES(X86)",
		"COMMONPROGRAMW6432", "COMPUTERNAME", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA",
		"NUMBER_OF_PROCESSORS", "OS", "PATHEXT", "PROCESSOR_ARCHITECTURE", "PROGRAMDATA",
		"PROGRAMFILES", "PROGRAMFILES(X86)", "PROGRAMW6432", "PUBLIC", "SYSTEMDRIVE", "SYSTEMROOT",
		"TEMP", "TMP", "USERDOMAIN", "USERNAME", "USERPROFILE", "WINDIR":
		return true
	}
	return false
}

// Getenv returns the value that the command sees for a variable, or "".
func (c Command) Getenv(name string) string { return getenv(c.Env, name) }

// WithEnv returns c with variables, each NAME=value, in place of any of those names.
func (c Command) WithEnv(entries ...string) Command {
	for _, entry := range entries {
		name, _, _ := strings.Cut(entry, "=")
		c = c.WithoutEnv(name)
		c.Env = append(c.Env, entry)
	}
	return c
}

// WithoutEnv returns c without the named variables.
func (c Command) WithoutEnv(names ...string) Command {
	c.Env = slices.DeleteFunc(slices.Clone(c.Env), func(entry string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return defines(entry, name) })
	})
	return c
}

func getenv(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if defines(entry, name) {
			return entry[len(name)+1:]
		}
	}
	return ""
}

func defines(entry, name string) bool {
	have, _, ok := strings.Cut(entry, "=")
	return ok && envKey(have, onWindows) == envKey(name, onWindows)
}
