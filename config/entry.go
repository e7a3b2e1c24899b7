package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
)

// An entry is a Server being read, with the keys whose meaning depends on others.
type entry struct {
	Server
	notEnabled bool
	hasShare   bool
	useOAuth   Switch
	oauth      OAuth
	cert       []string
	identity   struct{ name, from, value string }
}

// readServer returns the server that m describes, whatever is wrong with it. If
// the file belongs to a project, that is given.
func (l *loader) readServer(file string, m document.Member, project string) Server {
	l.vars.deferred = false
	e := l.readEntry(file, m)
	if l.vars.deferred && e.Err == nil {
		vars := *l.vars
		vars.marking = true
		again := loader{config: &Config{Profile: l.config.Profile}, opts: l.opts, vars: &vars}
		e.keepTemplates(&again.readEntry(file, m).Server)
		e.workspace = l.opts.workDir
	}
	if !e.hasShare && e.dependsOnDirectory() {
		e.Share = ShareProject
	}
	// Tools are listed from an instance that runs for no caller. It must start in
	// a directory where the server works.
	if !e.OfferedIn(l.opts.workDir) {
		project = e.Projects[0]
	}
	if project != "" && (e.Share == ShareProject || e.dependsOnDirectory()) {
		e.setWorkspace(project)
	}
	return e.Server
}

func (l *loader) readEntry(file string, m document.Member) *entry {
	e := &entry{Server: Server{Name: m.Key, Source: file}}
	d := &decoder{loader: l, file: file, entry: e}
	if kind := m.Value.Kind; kind == document.Scalar || kind == document.List {
		d.fail(m.Line, "", fmt.Errorf("the entry must be a map with a command or a url, not %s", kind))
		return e
	}
	d.group(entryKeys(e), "", m)

	e.applyOAuth()
	if err := e.applyCert(); err != nil {
		d.fail(m.Line, "client_cert", err)
	}
	e.expandTildes(l.vars.builtin["userHome"])
	for i, project := range e.Projects {
		project = expandTilde(project, l.opts.userHome)
		if !isRooted(project) {
			project = filepath.Join(filepath.Dir(file), project)
		}
		e.Projects[i] = filepath.Clean(project)
	}
	e.applyPassEnv(l.vars)
	// An entry that has failed may lack the values that these look at.
	if e.Err == nil {
		if err := e.applyIdentity(l.config.Profile); err != nil {
			d.warnf(m.Line, "identity_header is ignored: %v", err)
		}
		if e.URL != "" && e.Command != "" {
			d.warnf(m.Line, "command is ignored: the entry has a url too")
		}
	}
	e.Disabled = e.Disabled || e.notEnabled
	if e.Disabled {
		e.Err = nil
	}
	return e
}

func (e *entry) readShare(v value) error {
	e.hasShare = true
	return strict(choice(&e.Share, "all, profile, project or client", map[string]Share{
		"all": ShareAll, "profile": ShareProfile, "project": ShareProject, "client": ShareClient,
	})).read(v)
}

// readTrust fails closed: a typo must not grant trust.
func (e *entry) readTrust(v value) error {
	word, err := v.word()
	e.Untrusted = word != "full"
	if err == nil && word != "full" && word != "untrusted" {
		v.d.warnf(v.line, "trust is neither full nor untrusted, so the server is untrusted")
	}
	return err
}

func (e *entry) readVerify(v value) error {
	var given string
	if err := text(&given).read(v); err != nil {
		return err
	}
	if on, ok := parseBool(given); ok {
		e.TLS.Insecure = !on
	} else {
		e.TLS.CAFile = given
	}
	return nil
}

// readArgs splits a text before it fills in variables, so that a value with
// spaces stays one argument.
func (e *entry) readArgs(v value) error {
	if v.Kind != document.Scalar {
		return list(&e.Args)(v)
	}
	words, err := splitArgs(v.Text)
	e.Args = v.fillAll(words)
	return err
}

// splitArgs takes a JSON list, or words with quotes as in a shell.
func splitArgs(line string) ([]string, error) {
	var words []string
	if strings.HasPrefix(strings.TrimSpace(line), "[") {
		if json.Unmarshal([]byte(line), &words) != nil {
			return nil, errors.New("a text that starts with [ must be a JSON list of strings")
		}
		return words, nil
	}
	return document.SplitWords(line)
}

func (e *entry) readEnv(v value) error {
	e.Env = map[string]string{}
	return v.pairs(func(name, text string, at value) {
		if text != strings.TrimSpace(text) {
			v.d.warnf(at.line, "%s starts or ends with white space, which is passed on", at.key)
		}
		e.Env[name] = text
	})
}

func (e *entry) readHeaders(v value) error {
	e.Headers = map[string]string{}
	return v.pairs(func(name, text string, _ value) { e.Headers[name] = strings.TrimSpace(text) })
}

func (e *entry) applyOAuth() {
	if e.useOAuth.Or(e.OAuth != nil || e.oauth != OAuth{}) {
		e.OAuth = &e.oauth
	} else {
		e.OAuth = nil
	}
}

func (e *entry) applyCert() error {
	switch {
	case len(e.cert) > 3:
		return errors.New("it must be a path, or a list of certificate, key and passphrase")
	case len(e.cert) > 1 && e.TLS.KeyFile != "":
		return errors.New("the list names a key already, so client_key must go")
	}
	for i, field := range []*string{&e.TLS.CertFile, &e.TLS.KeyFile, &e.TLS.KeyPassword}[:len(e.cert)] {
		*field = e.cert[i]
	}
	return nil
}

func (e *entry) applyIdentity(profile string) error {
	name, content := e.identity.name, e.identity.value
	from := strings.ToLower(e.identity.from)
	if from == "profile" {
		content = profile
	}
	switch {
	case name == "" && from == "" && content == "":
		return nil
	case e.URL == "":
		return errors.New("the server has no url")
	case name == "" || headerName().FindString(name) != name:
		return errors.New("it needs a valid header name")
	case from != "" && from != "static" && from != "profile":
		return errors.New("value_from must be static or profile")
	case content == "" || strings.ContainsFunc(content, unicode.IsControl):
		return errors.New("it needs a value of one line")
	}
	for configured := range e.Headers {
		if strings.EqualFold(configured, name) {
			return nil
		}
	}
	if e.Headers == nil {
		e.Headers = map[string]string{}
	}
	e.Headers[name] = content
	return nil
}

// applyPassEnv gives the child those of its pass_env that are in .env, which it
// cannot inherit from us, and notes the secrets among them all.
func (e *entry) applyPassEnv(vars *variables) {
	found := secrets(e.Secrets)
	for _, name := range e.PassEnv {
		if _, set := e.Env[name]; set {
			continue
		}
		passed := vars.lookup(name)
		found = append(found, passed.secrets...)
		found.variable(name, passed.value)
		if _, inFile := vars.file[name]; inFile {
			if e.Env == nil {
				e.Env = map[string]string{}
			}
			e.Env[name] = passed.value
		}
	}
	e.Secrets = found
}

// expandTildes does what a shell would have done for whoever typed the entry.
func (e *entry) expandTildes(userHome string) {
	for _, path := range []*string{&e.Command, &e.Dir, &e.EnvFile, &e.TLS.CAFile, &e.TLS.CertFile, &e.TLS.KeyFile} {
		*path = expandTilde(*path, userHome)
	}
	for name, text := range e.Env {
		e.Env[name] = expandTilde(text, userHome)
	}
	for i, root := range e.Roots {
		e.Roots[i] = expandTilde(root, userHome)
	}
	for _, paths := range e.Sandbox.paths() {
		for i, path := range paths {
			paths[i] = expandTilde(path, userHome)
		}
	}
	// In the arguments of these, ~ is a home on another system.
	if slices.Contains([]string{"ssh", "wsl"}, strings.TrimSuffix(filepath.Base(e.Command), ".exe")) {
		return
	}
	for i, arg := range e.Args {
		e.Args[i] = expandTilde(arg, userHome)
	}
}
