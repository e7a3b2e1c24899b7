package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
)

// validate returns the first reason why s cannot run. Its errors name keys and
// never quote a value that may be a secret.
func (s *Server) validate() error {
	switch {
	case strings.TrimSpace(s.Name) == "":
		return errors.New("the server has no name")
	case strings.ContainsFunc(s.Name, unicode.IsControl):
		return errors.New("the server's name has a control character")
	case !slices.Contains([]Transport{"", Stdio, HTTP, SSE}, s.Transport):
		return fmt.Errorf("unknown transport %q", s.Transport)
	case !slices.Contains([]Protocol{Auto, Legacy, Stateless}, s.Protocol) && !revision.IsSupported(string(s.Protocol)):
		return fmt.Errorf("unknown protocol %q", s.Protocol)
	case !slices.Contains([]Share{ShareAll, ShareProfile, ShareProject, ShareClient}, s.Share):
		return fmt.Errorf("unknown share %q", s.Share)
	case !slices.Contains([]Restart{"", Permanent, Transient, Temporary}, s.Policy.Restart):
		return fmt.Errorf("unknown restart %q", s.Policy.Restart)
	case s.Placement != OneNode && s.Placement != EveryNode:
		return fmt.Errorf("unknown placement %q", s.Placement)
	case len(s.Labels) > 0 && !s.Exclusive():
		return errors.New("labels cannot go with a url or with placement: every, which run on all nodes")
	case s.InProcess != nil && (s.Command != "" || s.Kind() != Stdio || s.Sandbox != nil):
		return errors.New("InProcess cannot go with a command, a url or a sandbox")
	case s.InProcess != nil:
		return nil
	case s.URL != "":
		return cmp.Or(s.validateSandbox(), s.validateSecretRefs(), s.validateRemote())
	case strings.TrimSpace(s.Command) != "":
		return cmp.Or(s.validateSandbox(), s.validateSecretRefs(), s.validateCommand())
	default:
		return errors.New("the entry needs a command or a url")
	}
}

func (s *Server) validateCommand() error {
	if hasNUL(s.Command) || hasNUL(s.Dir) || slices.ContainsFunc(s.Args, hasNUL) {
		return errors.New("command, args and cwd cannot hold a NUL character")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if before, _, ok := strings.Cut(name, "="); ok {
			return fmt.Errorf("env: the name that starts with %q holds an equals sign", before)
		}
		if name == "" || hasNUL(name) {
			return fmt.Errorf("env: %q cannot name a variable", name)
		}
		if hasNUL(s.Env[name]) {
			return fmt.Errorf("env: the value of %q holds a NUL character", name)
		}
	}
	if s.Inherit {
		return nil // Whoever started us could have run it just as well.
	}
	return checkSuspicious(s.Command, s.Args)
}

func hasNUL(s string) bool { return strings.ContainsRune(s, 0) }

var headerName = lazy.Regexp("^[-!#$%&'*+.^_`|~0-9A-Za-z]+")

func (s *Server) validateRemote() error {
	if err := checkURL(s.URL); err != nil && !s.awaitsURL() {
		return err
	}
	seen := make(map[string]bool, len(s.Headers))
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		// Only the valid part is quoted: a whole header may have been typed as a name.
		if valid := headerName().FindString(name); valid != name || name == "" {
			return fmt.Errorf("headers: the name that starts with %q is not a valid header name", valid)
		}
		if strings.ContainsFunc(s.Headers[name], func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
			return fmt.Errorf("headers: the value of %s holds a line break or a control character", name)
		}
		if seen[strings.ToLower(name)] {
			return fmt.Errorf("headers: %s is given twice, in different case", name)
		}
		seen[strings.ToLower(name)] = true
	}
	if s.TLS.KeyFile != "" && s.TLS.CertFile == "" {
		return errors.New("client_key needs client_cert")
	}
	if s.OAuth != nil {
		return s.OAuth.validate()
	}
	return nil
}

const maxPort = 65535

func checkURL(raw string) error {
	// The parser's own errors quote the URL, credentials and all.
	u, err := url.Parse(raw)
	if err != nil {
		return errors.New("url is not a valid URL: check its host, port and percent signs")
	}
	if u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("url must start with http:// or https://")
	}
	if u.Hostname() == "" {
		return errors.New("url has no host")
	}
	if u.Port() != "" {
		if port, err := strconv.Atoi(u.Port()); err != nil || port < 1 || port > maxPort {
			return fmt.Errorf("url has a port outside 1 to %d", maxPort)
		}
	}
	return nil
}
