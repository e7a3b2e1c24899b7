package messages

import "time"

// A State is where a server is in its life.
type State string

// The states of a server.
const (
	// Disabled servers are never started.
	Disabled State = "disabled"
	// Idle servers are lazy or recycled: listed, and started by the next call.
	Idle State = "idle"
	// Connecting servers are being started, or are in their handshake.
	Connecting State = "connecting"
	// Ready servers take calls.
	Ready State = "ready"
	// Draining servers finish their running calls, and then replace their process.
	// New calls wait for that.
	Draining State = "draining"
	// Backoff is the wait before the next attempt to connect.
	Backoff State = "backoff"
	// Parked servers have used up their retries, or cannot succeed as they are.
	Parked State = "parked"
	// Stopped servers were removed, or their System was closed.
	Stopped State = "stopped"
)

// A ParkReason says whether a parked server can come back by itself.
type ParkReason string

// The reasons for which a server is parked.
const (
	ParkedTransient ParkReason = "transient"
	ParkedPermanent ParkReason = "permanent"
	ParkedForLogin  ParkReason = "needs login"
	// ParkedByPolicy servers have ended, and their entry's restart policy leaves them so.
	ParkedByPolicy ParkReason = "not restarted"
)

// A Breaker is the position of a server's circuit breaker.
type Breaker string

// The positions of a breaker.
const (
	BreakerIsClosed   Breaker = "closed"
	BreakerIsOpen     Breaker = "open"
	BreakerIsHalfOpen Breaker = "half-open"
)

// Status describes one server at one moment. It holds no secrets.
type Status struct {
	Server string `json:"name"`
	// Instance is the client or directory that this instance of an unshared
	// server belongs to. It is empty for the shared one.
	Instance string `json:"instance,omitempty"`
	// Transport is "stdio", "http" or "sse".
	Transport string `json:"transport"`
	Required  bool   `json:"required,omitempty"`
	// In a cluster, Node is the node that reports, and Owner the one that runs the
	// server, if it runs on one only. The state and figures are then the owner's.
	Node  string `json:"node,omitempty"`
	Owner string `json:"owner,omitempty"`

	State State     `json:"state"`
	Since time.Time `json:"since"`
	// Proven reports that the connection has done more than shake hands.
	Proven bool `json:"proven"`
	// Suspect reports that calls wait while the connection is probed.
	Suspect bool       `json:"suspect"`
	Breaker Breaker    `json:"breaker"`
	Parked  ParkReason `json:"parkReason,omitempty"`
	// RetryAt is when a server in backoff, or parked, next tries by itself.
	RetryAt time.Time `json:"retryAt,omitzero"`
	// Breakers are those of the server and of its tools that are not closed.
	Breakers []BreakerStatus `json:"breakers,omitempty"`
	// Replacing is why a process is on its way out, and WaitingFor the calls that keep it.
	Replacing  string        `json:"replacing,omitempty"`
	WaitingFor []RunningCall `json:"waitingFor,omitempty"`
	// Replicas counts the processes or sessions that are connected, if there may be several.
	Replicas int `json:"replicas,omitempty"`
	// Error is the last failure of the connection, and Next what to do about it.
	Error string `json:"error,omitempty"`
	Next  string `json:"next,omitempty"`

	PID      int    `json:"pid,omitempty"`
	Revision string `json:"revision,omitempty"`
	Tools    int    `json:"tools"`
	// Sandbox is nil unless the server's processes are confined.
	Sandbox *Sandbox `json:"sandbox,omitempty"`
	// Withheld are the tools that the server has and we do not offer.
	Withheld []Withheld `json:"withheld,omitempty"`
	// Warnings are the faults of the server that we put up with.
	Warnings []string `json:"warnings,omitempty"`
	// Advice says, for each warning, how the server's author can mend it.
	Advice map[string]string `json:"advice,omitempty"`

	Restarts int `json:"restarts"`
	Queued   int `json:"queued"`
	InFlight int `json:"inFlight"`
	Calls    int `json:"calls"`
	// Failures counts the calls that had no result, and ToolErrors the results with IsError set.
	Failures   int `json:"failures"`
	ToolErrors int `json:"toolErrors,omitempty"`
	// Latency is a moving average of the time that the server takes to answer.
	Latency  time.Duration `json:"latencyNs"`
	Sampling Sampling      `json:"sampling,omitzero"`
}

// A Sandbox describes what a confined server may use, beyond the system and its own program.
type Sandbox struct {
	// EnforcedBy names the kernel's mechanisms.
	EnforcedBy string   `json:"enforcedBy"`
	Read       []string `json:"read,omitempty"`
	Write      []string `json:"write,omitempty"`
	// Home is its private home, if that outlasts the process.
	Home string `json:"home,omitempty"`
	// Hosts are all that it can reach, unless AnyNetwork is set.
	Hosts      []string `json:"hosts,omitempty"`
	AnyNetwork bool     `json:"anyNetwork"`
}

// A BreakerStatus describes one circuit breaker.
type BreakerStatus struct {
	// Tool is empty if the breaker is for the whole server, and Profile if it is for everybody.
	Tool     string  `json:"tool,omitempty"`
	Profile  string  `json:"profile,omitempty"`
	Position Breaker `json:"position"`
	// Until is when an open breaker lets one call through.
	Until time.Time `json:"until,omitzero"`
	Cause string    `json:"cause,omitempty"`
	// Rejected reports that the server answered each of the calls, with an error.
	Rejected bool `json:"rejected,omitempty"`
}

// A RunningCall is a request that a server has not yet answered.
type RunningCall struct {
	// Name and Caller are empty if the call is another profile's.
	Name    string    `json:"name,omitempty"`
	Caller  string    `json:"caller,omitempty"`
	Profile string    `json:"-"`
	Since   time.Time `json:"since"`
}

// Withheld names a tool that is not offered, and says why.
type Withheld struct {
	Tool   string `json:"tool"`
	Reason string `json:"reason"`
}

// Sampling counts a server's use of the host's model.
type Sampling struct {
	Requests int `json:"requests"`
	Errors   int `json:"errors"`
	// Tokens is the sum of the maxTokens granted; replies do not report usage.
	Tokens   int `json:"tokens"`
	ToolUses int `json:"toolUses"`
}
