package actors

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/questions"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
)

// identity is the same for the entries that share a server, given their digest.
func identity(digest, profile string, entry *config.Server) string {
	if entry.Share == config.ShareAll && len(entry.DependsOn) == 0 { // What it depends on is its profile's.
		return digest
	}
	return ownIdentity(digest, profile)
}

// ownIdentity is that of a server which no other profile can join.
func ownIdentity(digest, profile string) string { return digest + " " + profile }

// digest hashes everything that decides what is on the other end of a
// connection, and what it is told. Entries with one digest share their
// cached lists. It leaves out what each profile keeps for itself: filters,
// trust, parallelism and timeouts.
//
// It is also the key of those lists on disk. So a field that is added to an entry needs the
// tag omitzero, or an upgrade loses them.
func (t *tree) digest(cfg *config.Config, entry *config.Server) string {
	s := *entry
	s.Source, s.Secrets, s.Required, s.Lazy = "", nil, false, false
	s.Tools, s.Projects, s.Labels, s.Untrusted, s.Parallel = config.Tools{}, nil, nil, false, false
	s.Policy, s.Sampling, s.Elicitation = config.Policy{}, config.Sampling{}, config.Elicitation{}
	if s.OAuth != nil && s.OAuth.RedirectHost == "" {
		s.OAuth = new(*s.OAuth)
		s.OAuth.RedirectHost = "127.0.0.1" // Stored keys have this for the default.
	}
	id := struct {
		Server     config.Server
		Advertised json.RawMessage
		Inherited  []string
		Login      []string
		InProcess  string `json:",omitzero"`
	}{Server: s, Advertised: t.advertised(entry)}

	if s.InProcess != nil {
		id.InProcess = fmt.Sprintf("%p", s.InProcess)
	}
	if s.Kind() == config.Stdio {
		for _, name := range s.PassEnv {
			id.Inherited = append(id.Inherited, os.Getenv(name))
		}
		if s.Dir == "" {
			id.Server.Dir, _ = os.Getwd()
		}
	} else if mayLogIn(entry) || t.opts.Credentials != nil {
		id.Login = []string{cfg.Profile, cfg.Home}
	}
	if len(entry.SecretRefs()) > 0 {
		id.Login = []string{cfg.Profile, cfg.Home} // The same name is another secret in each profile.
	}
	encoded, _ := json.Marshal(id) // Strings, numbers and valid JSON always encode.
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:16])
}

// advertised returns the client capabilities of an entry's connections.
func (t *tree) advertised(s *config.Server) json.RawMessage {
	o := &t.opts
	capabilities := questions.Advertised(s, o.Gateway || o.Elicit != nil, o.Gateway || o.Sample != nil)
	if o.Apps {
		return extension.With(capabilities, extension.Apps, extension.AppSettings)
	}
	return capabilities
}

// told adds what a gateway can relay. That is the same in all gateways, and left out of the
// identity, so that it can grow without losing their caches.
func (t *tree) told(s *config.Server) json.RawMessage {
	if !t.opts.Gateway {
		return t.advertised(s)
	}
	return extension.With(questions.Relayed(t.advertised(s)), extension.Apps, extension.AppSettings)
}

// mayLogIn reports whether a remote entry could come to use a stored login, which
// belongs to one profile.
func mayLogIn(s *config.Server) bool {
	for name := range s.Headers {
		if strings.EqualFold(name, "Authorization") {
			return s.OAuth != nil
		}
	}
	return true
}
