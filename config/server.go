package config

import (
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
)

// A Server is one entry of mcp_servers, with its variables filled in. It needs a
// Name, and a Command, a URL or InProcess.
type Server struct {
	Name string
	// Source is the file that the entry came from.
	Source string
	// Err says why the entry cannot be used. Other servers are not affected.
	Err error

	Disabled bool
	// Required makes the gateway's readiness depend on this server.
	Required bool
	// Lazy lists the server from the cache, and starts it on first use.
	Lazy bool
	// Parallel lets up to Policy.MaxConcurrentCalls run at once, in place of one.
	Parallel bool
	// Untrusted pins the tools' definitions, and asks before any that is not
	// read-only runs.
	Untrusted bool
	Share     Share
	// DependsOn names servers of the same profile. Each start of this one waits until they are
	// ready, and they are stopped after it.
	DependsOn []string `json:",omitzero"`
	// In a cluster, Placement says how many nodes run a stdio server, and Labels
	// are those that its node must have.
	Placement Placement
	Labels    []string
	// Projects are the directories in which the server is offered. Empty means
	// everywhere. The gateway and the command apply them. A host must ask
	// [Server.OfferedIn], since a System offers every server to its host.
	Projects []string
	Protocol Protocol
	Tools    Tools
	// Roots are the directories or URIs that the server is told it may use.
	Roots       []string
	Sampling    Sampling
	Elicitation Elicitation
	Policy      Policy

	Command string
	Args    []string
	// Env is added to a small safe part of our own environment, and overrides it.
	Env map[string]string
	// EnvFile is a .env file whose variables [Config.Resolve] adds where Env lacks them.
	EnvFile string
	// PassEnv names further variables of ours that the child inherits.
	PassEnv []string
	// Dir is the child's working directory. Empty means ours.
	Dir string
	// KeepDetached spares the processes that the server detaches on purpose.
	KeepDetached bool
	// SkipMalwareCheck runs an npx, uvx or pipx package without asking OSV.
	SkipMalwareCheck bool
	// Sandbox is nil unless the server is confined.
	Sandbox *Sandbox `json:",omitzero"`
	// Inherit runs the command as our own parent would have: with our whole environment and our
	// stderr, exactly as it is written, and whatever its shell script does. No file can set it.
	Inherit bool `json:",omitzero"`

	// InProcess is a server in the host's own process, in place of a Command. A session with it
	// counts as a stdio server's process, and a panic in a handler as a crash. To recover those it
	// is given a receiving middleware, so add your own first. No file can set it.
	InProcess *mcp.Server `json:"-"`

	// URL wins over Command.
	URL     string
	Headers map[string]string
	// Transport is SSE for the legacy transport. Otherwise a URL is tried as
	// Streamable HTTP first.
	Transport Transport
	// SkipPreflight leaves out the check that the URL is not a web page.
	SkipPreflight bool
	// NoSSE refuses the legacy SSE transport, whose server chooses
	// where messages go.
	NoSSE bool
	TLS   TLS
	// OAuth is nil unless the entry asks for OAuth.
	OAuth *OAuth

	// Secrets are values that must never be shown. Load puts here what it took
	// from variables; credentials in the other fields are found without help.
	Secrets []string
	// SecretCommands hold the program and arguments that print each ${secret:NAME}.
	SecretCommands map[string][]string `json:",omitzero"`
	// Fetched is only for our own packages. A System sets it, to remember what must be
	// hidden of an entry that has [Server.SecretRefs].
	Fetched *redact.Recent `json:"-"`

	// badURL says that the entry has a url which could not be read, such as an unset variable.
	badURL bool
	// templates hold, by key, the values that depend on workspace, on files or on fetched secrets.
	templates   map[string]template
	workspace   string
	files       map[string]string
	fromEnvFile []string
	// For [Server.Transparent], serial says that Parallel was written as false, and unwritten
	// has the defaults that were filled in. It is nil unless the server is for one client.
	serial    bool
	unwritten *Policy
}

// A Transport is how a server is reached.
type Transport string

// The transports.
const (
	Stdio Transport = "stdio"
	HTTP  Transport = "http"
	SSE   Transport = "sse"
)

// Kind returns the transport that the entry asks for, even if it cannot be used.
func (s *Server) Kind() Transport {
	switch {
	case s.URL == "" && !s.badURL && (s.Command != "" || s.Transport != HTTP && s.Transport != SSE):
		return Stdio
	case s.Transport == SSE:
		return SSE
	default:
		return HTTP
	}
}

// A Protocol says which handshake is tried first. Besides the choices below it may be
// a revision, such as "2025-03-26", which is then the one that initialize asks for.
type Protocol string

// The choices of protocol.
const (
	// Auto sends initialize, and turns to server/discover when that is refused.
	Auto Protocol = ""
	// Legacy only sends initialize.
	Legacy Protocol = "legacy"
	// Stateless sends server/discover, and turns to initialize on an error.
	Stateless Protocol = "stateless"
)

// Share says who shares one instance of a server.
type Share string

// The ways to share a server. Only ShareAll shares one between profiles.
const (
	ShareAll     Share = ""
	ShareProfile Share = "profile"
	ShareProject Share = "project"
	ShareClient  Share = "client"
)

// PerCaller reports whether a profile's callers have instances, by client or by project.
func (s Share) PerCaller() bool { return s == ShareProject || s == ShareClient }

// A Placement says how many nodes of a cluster run a stdio server.
type Placement string

// The placements.
const (
	OneNode   Placement = ""
	EveryNode Placement = "every"
)

// Exclusive reports whether a cluster runs the server on one node at a time.
func (s *Server) Exclusive() bool {
	return s.Kind() == Stdio && s.Placement == OneNode && s.InProcess == nil
}

// Tools selects what a server offers. Patterns match the server's own names,
// exactly or as case-sensitive globs.
type Tools struct {
	// Include decides alone unless it is nil. An empty list admits nothing.
	Include []string
	Exclude []string
	// NoResources and NoPrompts leave out the utility tools.
	NoResources, NoPrompts bool
}

// A Switch is a setting whose default depends on other settings.
type Switch int8

// The positions of a switch.
const (
	Unset Switch = iota
	Yes
	No
)

// Or returns the position, or fallback when the switch is unset.
func (s Switch) Or(fallback bool) bool { return s == Yes || s == Unset && fallback }

// Sampling limits a server's use of the host's model.
type Sampling struct {
	// Enabled is, when unset, yes for a trusted server and no for another.
	Enabled Switch
	// Model is used in place of the server's hints.
	Model string
	// AllowedModels are the models that may be named. Empty means any.
	AllowedModels []string
	// MaxRPM is the most requests in a sliding minute. Zero means 10.
	MaxRPM int
	// Timeout bounds one request. Zero means 30s.
	Timeout time.Duration
	// MaxTokens caps a request's maxTokens. Zero means 4,096.
	MaxTokens int
	// MaxToolRounds is the most tool-use replies in a row. Zero means 5, and
	// Off allows none.
	MaxToolRounds int
	// LogLevel is the level at which requests are logged. Empty means "info".
	LogLevel string
}

// Elicitation limits a server's questions to the user.
type Elicitation struct {
	Disabled bool
	// Timeout is how long a person has to answer. Zero means 300s.
	Timeout time.Duration
}

// TLS says how a remote server is verified, and how we prove who we are.
type TLS struct {
	// Insecure accepts any certificate.
	Insecure bool
	// CAFile is a PEM bundle to trust in place of the system's.
	CAFile string
	// CertFile is the client certificate. It holds the key too, unless KeyFile
	// is set. KeyPassword opens an encrypted key.
	CertFile, KeyFile, KeyPassword string
}
