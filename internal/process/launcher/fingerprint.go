package launcher

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
)

// Fingerprint returns a text that changes when the program that cmd runs does, as far as that can
// be told from its files: the program itself, its scripts, and the packages that npx has cached.
func Fingerprint(cmd proc.Command) string {
	files := []string{cmd.Path}
	for i, arg := range cmd.Args {
		// Other files are likelier to be data, which changes with every use.
		if ext := filepath.Ext(arg); inWordList(ext, ".js .mjs .cjs .ts .py .rb .sh .php .pl .jar .dll .exe") || i == 0 && ext == "" {
			files = append(files, arg)
		}
	}
	var parts []string
	for _, file := range files {
		if !filepath.IsAbs(file) {
			file = filepath.Join(cmd.Dir, file)
		}
		// Package managers give every version one time, and a directory of its own.
		target, _ := filepath.EvalSymlinks(file)
		if info, err := os.Stat(target); err == nil && info.Mode().IsRegular() {
			parts = append(parts, fmt.Sprint(target, info.Size(), info.ModTime().UnixNano()))
		}
	}
	if pkg, ok := Parse(cmd); ok && pkg.Ecosystem == NPM && pkg.Version == "" {
		dir, _ := filepath.Abs(cmd.Dir)
		for _, found := range findInstalls(AsWritten(cmd, nil).loadNPMConfig(cmd, dir).cacheDir(), pkg.Name) {
			parts = append(parts, found.version)
		}
		for parent := range ancestors(dir) {
			parts = append(parts, readManifest(filepath.Join(parent, "node_modules", pkg.Name)).Version)
		}
	}
	return strings.Join(parts, "\n")
}
