package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

// This file has ${keyring:NAME} and ${secret:NAME}. They stay in an entry as they were
// written, until a server is started from it.

const secretCommandsKey = "secret_commands"

// A SecretRef names a secret that is fetched whenever a server starts.
type SecretRef struct {
	Name string
	// Keyring says that it is in the system's keychain. Otherwise the one of that
	// name among the server's SecretCommands prints it.
	Keyring bool
}

// String returns the reference as it is written.
func (r SecretRef) String() string {
	if r.Keyring {
		return "${keyring:" + r.Name + "}"
	}
	return "${secret:" + r.Name + "}"
}

var (
	secretRef     = lazy.Regexp(`\$\{\s*(keyring|secret):([^{}]*)\}`)
	secretRefName = lazy.Regexp(`^\w[\w./@-]{0,127}$`)
)

// Check says whether the name can be written in a reference.
func (r SecretRef) Check() error {
	if !secretRefName().MatchString(r.Name) {
		return errors.New("a secret's name is up to 128 letters, digits and _ . / @ -, and it takes no default")
	}
	return nil
}

// parseSecretRef reports whether the whole of a text is a reference, with any name.
func parseSecretRef(text string) (SecretRef, bool) {
	m := secretRef().FindStringSubmatch(text)
	if m == nil || m[0] != text {
		return SecretRef{}, false
	}
	return SecretRef{Name: strings.TrimSpace(m[2]), Keyring: m[1] == "keyring"}, true
}

// takesSecretRefs reports whether a key of an entry is not needed until the server starts.
func takesSecretRefs(key string) bool {
	return inGroup(key, "env") || inGroup(key, "headers") ||
		slices.Contains([]string{"args", "url", "identity_header.value", "client_cert", "oauth.client_secret"}, key)
}

// secretRef returns what stands for a reference in a value.
func (x *expansion) secretRef(ref SecretRef) (string, error) {
	if !x.takesSecretRefs {
		return "", errors.New("a fetched secret can go only in a server's args, env, url and headers, its OAuth client secret, and its key's passphrase")
	}
	x.vars.deferred = true
	if x.vars.marking {
		return fileMark + secretMark + ref.String() + fileMark, ref.Check()
	}
	return ref.String(), ref.Check()
}

// markSecretRefs fills in no other variable.
func (x *expansion) markSecretRefs(text string) (marked string, err error) {
	marked = secretRef().ReplaceAllStringFunc(text, func(written string) string {
		ref, _ := parseSecretRef(written)
		mark, bad := x.secretRef(ref)
		err = errors.Join(err, bad)
		return mark
	})
	return marked, err
}

// keepSecretRefs makes a template of each value that markSecretRefs has changed.
func (s *Server) keepSecretRefs() {
	s.forEachText(func(key string, text *string) {
		if strings.Contains(*text, fileMark+secretMark) {
			s.setTemplate(key, template{*text, *text})
		}
	})
	s.fillTemplates()
}

// SecretRefs returns the secrets that must be fetched before the server can start. Only a
// file or [Server.Set] can give an entry any.
func (s *Server) SecretRefs() (refs []SecretRef) {
	if len(s.templates) == 0 {
		return nil
	}
	own := s.clone() // Visiting writes to the maps.
	own.forEachText(func(key string, text *string) { refs = append(refs, s.secretRefsIn(key, *text)...) })
	slices.SortFunc(refs, func(a, b SecretRef) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(refs)
}

func (s *Server) secretRefsIn(key, text string) (refs []SecretRef) {
	t := s.templates[key]
	for i, part := range strings.Split(t.marked, fileMark) {
		written, isSecret := strings.CutPrefix(part, secretMark)
		if _, fetched := s.files[part]; i%2 == 1 && isSecret && !fetched && t.filled == text {
			ref, _ := parseSecretRef(written)
			refs = append(refs, ref)
		}
	}
	return refs
}

// WithSecrets returns a copy of a resolved entry with the values of its [Server.SecretRefs]
// filled in. The copy is checked again, and its Err says if it cannot run with them.
func (s *Server) WithSecrets(values map[SecretRef]string) Server {
	out := s.clone()
	if out.files == nil {
		out.files = map[string]string{}
	}
	for ref, value := range values {
		out.files[secretMark+ref.String()] = value
		(*secrets)(&out.Secrets).add(value)
	}
	out.fillTemplates()
	out.check()
	return out
}

// secretCommands is the field of a map from names to commands.
func secretCommands(field *map[string][]string) reader {
	return func(v value) error {
		if v.Kind != document.Map {
			return fmt.Errorf("it must be a map of names to commands, not %s", v.Kind)
		}
		for _, m := range v.Members {
			at := value{m.Value, v.d, v.key + "." + keyText(m.Key), m.Line}
			words, err := at.command()
			if err := errors.Join(SecretRef{Name: m.Key}.Check(), err); err != nil {
				v.d.fail(at.line, at.key, err)
				continue
			}
			*field = overlay(*field, map[string][]string{m.Key: words})
		}
		return nil
	}
}

// command reads a program with its arguments, as a list or as words.
func (v value) command() ([]string, error) {
	words, err := v.Strings(), error(nil)
	if v.Kind == document.Scalar {
		words, err = splitArgs(v.Text)
	}
	if err != nil {
		return nil, err
	} else if len(words) == 0 || v.Kind == document.List && slices.ContainsFunc(v.Items, func(n *document.Node) bool { return n.Kind != document.Scalar }) {
		return nil, errors.New("it must be a program and its arguments")
	}
	for i, word := range words {
		words[i], err = v.fill(word)
		if err != nil {
			return nil, err
		}
		words[i] = expandTilde(words[i], v.d.vars.builtin["userHome"])
	}
	return words, nil
}

// inheritSecretCommands takes only the shared commands that the entry uses, so that
// a change to another does not restart it.
func (s *Server) inheritSecretCommands(shared map[string][]string) {
	for _, ref := range s.SecretRefs() {
		if !ref.Keyring && s.SecretCommands[ref.Name] == nil && shared[ref.Name] != nil {
			s.SecretCommands = overlay(s.SecretCommands, map[string][]string{ref.Name: shared[ref.Name]})
		}
	}
}

func (s *Server) validateSecretRefs() error {
	for _, ref := range s.SecretRefs() {
		words := s.SecretCommands[ref.Name]
		if ref.Keyring {
			continue
		} else if len(words) == 0 {
			return fmt.Errorf("%s has no command named %q%s", secretCommandsKey, ref.Name, hint(ref.Name, slices.Sorted(maps.Keys(s.SecretCommands))))
		} else if err := checkSuspicious(words[0], words[1:]); err != nil {
			return fmt.Errorf("the command for %q: %w", ref.Name, err)
		}
	}
	if s.OAuth != nil && s.awaitsURL() {
		return errors.New("a url with a fetched secret cannot go with oauth, since a login is stored for its url")
	}
	return nil
}

// awaitsURL reports whether the url cannot be checked yet.
func (s *Server) awaitsURL() bool { return len(s.secretRefsIn("url", s.URL)) > 0 }
