package daemon

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
)

const systemPath = "/usr/local/bin:/opt/homebrew/bin:/usr/bin:/bin:/usr/sbin:/sbin"

// Environment returns what the background gateway of a config is started with: a
// base that is the same from any editor, under the config's mcp.environment. It
// fails if the config cannot be read.
func Environment(at config.Location, parent []string) ([]string, error) {
	vars := base(parent)
	// A ${VAR} in mcp.environment must not let the parent's variables in either.
	cfg, err := Load(at, listOf(vars))
	if err != nil {
		return nil, err
	}
	for name, value := range cfg.Environment {
		vars[key(name)] = value
	}
	vars["HERMES_HOME"] = at.Root
	delete(vars, "HERMES_MCP_CONFIG")
	return listOf(vars), nil
}

// Imitate gives this process the environment and the directory of a profile's background gateway.
// Nothing less makes it start and reach servers in the same way, down to proxies and certificates.
func Imitate(home string, environ []string) error {
	dir, err := WorkDir(home)
	if err != nil {
		return err
	}
	os.Clearenv()
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("set %s: %w", name, err)
		}
	}
	return os.Chdir(dir)
}

// Load reads a config as the background gateway does, given its environment.
func Load(at config.Location, environ []string) (*config.Config, error) {
	return config.Load(append(at.Options(), config.WorkDir(workDirIn(at.Home)), config.Getenv(proc.Command{Env: environ}.Getenv))...)
}

// base keeps what belongs to the user's login, and not to the program that runs us.
func base(parent []string) map[string]string {
	names := []string{"HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "HERMES_MCP_MAX_CONFIG_BYTES"}
	vars := map[string]string{"PATH": systemPath}
	if runtime.GOOS == "windows" {
		names = append(names, "ALLUSERSPROFILE", "APPDATA", "COMPUTERNAME", "COMSPEC", "HOMEDRIVE", "HOMEPATH",
			"LOCALAPPDATA", "OS", "PATHEXT", "PROCESSOR_ARCHITECTURE", "PROGRAMDATA", "PROGRAMFILES", "PROGRAMFILES(X86)",
			"SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP", "USERDOMAIN", "USERNAME", "USERPROFILE", "WINDIR")
		root := os.Getenv("SYSTEMROOT")
		vars["PATH"] = filepath.Join(root, "System32") + ";" + root
	}
	for _, entry := range parent {
		if name, value, _ := strings.Cut(entry, "="); slices.Contains(names, key(name)) {
			vars[key(name)] = value
		}
	}
	return vars
}

func key(name string) string {
	if runtime.GOOS == "windows" {
		return strings.ToUpper(name)
	}
	return name
}

func listOf(vars map[string]string) []string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		list = append(list, name+"="+vars[name])
	}
	return list
}

// WorkDir makes the directory that a profile's background gateway works in, and
// returns the name by which the gateway knows it.
func WorkDir(home string) (string, error) {
	dir := workDirIn(home)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

func workDirIn(home string) string { return filepath.Join(home, "hermes-mcp", "work") }
