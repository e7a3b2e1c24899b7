package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/dotenv"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/editors"
	"github.com/hermes-mcp/hermes-mcp/internal/util/suggest"
	"github.com/hermes-mcp/hermes-mcp/internal/util/textfile"
)

const (
	hermesFile = "config.yaml"
	ownFile    = "mcp.toml"
	envFile    = ".env"

	serversKey = "mcp_servers"
	// editorServersKey is what most editors call mcp_servers.
	editorServersKey = "mcpServers"
	settingsKey      = "mcp"
)

// Load reads a profile's config. Later files win: a server's entry as a whole, and
// settings key by key. A file may be that of an editor, such as Cursor or Codex.
// Load runs nothing and changes nothing.
//
// Each server comes with its Err and Secrets. Its ${file:} and env_file are left to
// [Config.Resolve], which can therefore still find an error. What the files do not set
// stays zero, so a change to the Config's Policy still reaches its servers.
func Load(opts ...Option) (*Config, error) {
	o, err := newOptions(opts)
	if err != nil {
		return nil, err
	}
	at, err := o.locate()
	if err != nil {
		return nil, err
	}
	named := len(at.Named) > 0
	if !named && at.Home == "" {
		return nil, errNoHome
	}

	l := &loader{
		opts:    o,
		config:  &Config{Profile: o.profile, Home: at.Home, Files: at.Files()},
		vars:    newVariables(o),
		indexes: map[string]int{},
	}
	for _, path := range at.envFiles() {
		if err := l.readEnv(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, l.fileError(path, err)
		}
	}
	if l.safeMode() {
		l.warn(Warning{Text: safeModeVariable + " is set, so no servers are loaded"})
		return l.config, nil
	}
	for _, path := range at.configFiles() {
		if err := l.readConfig(path, named); err != nil && (named || !errors.Is(err, fs.ErrNotExist)) {
			return nil, l.fileError(path, err)
		}
	}
	for i := range l.config.Servers {
		l.config.Servers[i].inheritSecretCommands(l.config.SecretCommands)
		l.config.Servers[i].check()
	}
	checkDependencies(l.config.Servers)
	return l.config, nil
}

// A loader gathers one Config from its files.
type loader struct {
	config *Config
	opts   *options
	vars   *variables
	// indexes has the index of each server in config.Servers.
	indexes map[string]int
}

func (l *loader) safeMode() bool {
	return isSafeMode(cmp.Or(os.Getenv(safeModeVariable), l.vars.file[safeModeVariable].value))
}

// isSafeMode takes any value but a clear no for a yes.
func isSafeMode(text string) bool {
	on, ok := parseBool(text)
	return text != "" && (on || !ok)
}

func (l *loader) read(path string) (string, error) {
	if text, ok := l.opts.drafts[path]; ok {
		return text, nil
	}
	return textfile.Read(path, l.opts.maxFileBytes)
}

func (l *loader) readEnv(path string) error {
	l.vars.path = path
	text, err := l.read(path)
	if err != nil {
		return err
	}
	vars, skipped := dotenv.Parse(text)
	for _, fault := range skipped {
		l.warn(Warning{File: path, Line: fault.Line, Text: "the line is ignored: " + fault.Reason})
	}
	for _, v := range vars {
		if err := l.vars.define(v); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) readConfig(path string, named bool) error {
	text, err := l.read(path)
	if err != nil {
		return err
	}
	root, err := document.Parse(path, text)
	if err != nil {
		return err
	}
	if root.Kind != document.Map && root.Kind != document.Null {
		return fmt.Errorf("the file holds %s, not a map with the key %s", root.Kind, serversKey)
	}

	file, err := editors.Read(path, root, l.opts.userHome)
	if err != nil {
		return err
	}
	d := &decoder{loader: l, file: path}
	for _, m := range root.Shadowed {
		if m.Key == serversKey || m.Key == editorServersKey || m.Key == settingsKey {
			d.warnRepeated(m.Line, m.Key)
		}
	}
	if file.Editor.Native() {
		d.settings(root)
	}
	for _, m := range root.Members {
		// Other files hold other programs' sections, so only a near miss gets a warning.
		ours := m.Key == serversKey || m.Key == editorServersKey || m.Key == settingsKey
		if !ours && file.Editor.Native() && (filepath.Base(path) == ownFile || suggest.Nearest(m.Key, []string{serversKey}) != nil) {
			d.warnUnknown(m.Line, "", m.Key, []string{serversKey, settingsKey})
		}
	}
	if _, hasSettings := root.Get(settingsKey); named && !file.HasSection && !hasSettings {
		d.warnf(0, "the file has no %s or %s", serversKey, editorServersKey)
	}
	l.readServers(file)
	return nil
}

// fileError puts the file, and the line if there is one, in front of err.
func (l *loader) fileError(path string, err error) error {
	if fault, ok := errors.AsType[*textfile.Error](err); ok {
		return fmt.Errorf("%s: %s", position(path, fault.Line), fault.Reason)
	}
	if errors.Is(err, textfile.ErrTooLarge) {
		return fmt.Errorf("%s: the file is over the limit of %s; %s raises it", path, formatSize(l.opts.maxFileBytes), limitVariable)
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}

// hint is the end of a message about a word that is none of the candidates.
func hint(word string, candidates []string) string {
	if near := suggest.Nearest(strings.TrimSpace(word), candidates); near != nil {
		return fmt.Sprintf("; did you mean %q?", near[0])
	}
	return ""
}
