package config

import "time"

// Off turns off a count or a duration whose zero value means the default. Fields that
// take it are marked †, or name it. In any other it means the default too.
const Off = -1

// Policy holds the numbers by which a server is supervised. A zero field takes
// the Config's value, and then the default given here.
type Policy struct {
	// Timeout bounds a call, queueing included; progress renews it. 300s.
	Timeout time.Duration
	// MaxTimeout bounds a call however much progress it reports. 1h.
	MaxTimeout time.Duration
	// ConnectTimeout bounds one attempt to start, shake hands and list. 60s.
	ConnectTimeout time.Duration
	// SecretTimeout bounds the fetching of one secret, which is part of that attempt. 30s.
	SecretTimeout time.Duration `json:",omitzero"`
	// ReconnectWait is how long a call waits for a server that is down. 15s. †
	ReconnectWait time.Duration
	// DrainTimeout is how long running calls get at shutdown. 10s. †
	DrainTimeout time.Duration

	// KeepaliveInterval is the quiet time before a ping. 180s for a remote
	// server, and Off for stdio.
	KeepaliveInterval time.Duration
	// KeepaliveTimeout bounds a keepalive, fallback included. 30s.
	KeepaliveTimeout time.Duration
	// ProbeTimeout bounds the health check that follows a timeout, fallback included. It
	// also bounds a list of prompts or resources, and a client's answer about its roots. 5s.
	ProbeTimeout time.Duration
	// ProofAfter is the uptime after which a connection without keepalive is proven: it
	// counts as healthy, and its retries start afresh. 180s.
	ProofAfter time.Duration

	// Restart says which ends of a server's process or session lead to another. Permanent.
	Restart Restart `json:",omitzero"`
	// BackoffInitial doubles with each failure up to BackoffMax. 1s and 60s.
	BackoffInitial, BackoffMax time.Duration
	// BackoffJitter is the fraction by which a backoff varies either way. 0.2. †
	BackoffJitter float64
	// ConnectRetries are allowed to a server that has never connected. 3. †
	ConnectRetries int
	// ReconnectRetries are allowed until a connection is proven again. 5. †
	ReconnectRetries int
	// RestartBurst restarts of a proven server happen at once, and then one each
	// RestartInterval. 5 † and 1s.
	RestartBurst    int
	RestartInterval time.Duration
	// AuthGrace is the wait before the one reconnect that a proven connection
	// gets when its credentials are refused. 1s. †
	AuthGrace time.Duration
	// ParkInterval is how often a parked server tries by itself. 300s. †
	ParkInterval time.Duration
	// CooldownInitial is how long calls cannot wake a parked server. It doubles
	// with each parking up to CooldownMax. 30s † and 600s.
	CooldownInitial, CooldownMax time.Duration

	// After BreakerThreshold failed calls in a row, calls are refused for BreakerCooldown. 3 † and 60s.
	BreakerThreshold int
	BreakerCooldown  time.Duration
	// BreakerScope says what strikes count against. BreakerPerTool.
	BreakerScope BreakerScope `json:",omitzero"`
	// CountToolErrors counts a tool's own errors as failed calls. Yes, but not in a gateway.
	CountToolErrors Switch

	// IdleTimeout and MaxLifetime stop a stdio server between calls, and leave
	// its tools listed. Both are Off.
	IdleTimeout, MaxLifetime time.Duration
	// TaskAfter is how long a call runs before a gateway's client that takes tasks is given one. Off.
	TaskAfter time.Duration `json:",omitzero"`
	// MaxMemory replaces a stdio server whose processes' resident bytes pass it: between
	// calls, or at once past twice as much. Off.
	MaxMemory int `json:",omitzero"`
	// ReplaceWait is how long a stdio server whose entry has changed waits for a moment
	// between calls, before it takes no more. 30s. †
	ReplaceWait time.Duration `json:",omitzero"`
	// Overlap starts a replacement beside the process that it replaces. Unset, that is done
	// only when calls have waited too long for the old one to drain.
	Overlap Switch `json:",omitzero"`
	// Replicas is the most processes or sessions of a stateless server. 1.
	Replicas int `json:",omitzero"`
	// InstanceIdleTimeout stops an unused instance of an unshared server. Zero stays zero: 30m,
	// but never while its client is known to be connected. †
	InstanceIdleTimeout time.Duration
	// RelistInterval is the least time between two lists. It doubles up to
	// RelistMax while they show no change. 1s and 60s.
	RelistInterval, RelistMax time.Duration
	// StdinGrace is the wait between closing stdin and SIGTERM, and TermGrace
	// that before SIGKILL. 1s † and 2s †.
	StdinGrace, TermGrace time.Duration

	// MaxConcurrentCalls run at once on a Parallel server. 64.
	MaxConcurrentCalls int
	// MaxQueuedCalls wait their turn; more are refused. 1,024. †
	MaxQueuedCalls int
	// MaxInstances of an unshared server run at once. 32.
	MaxInstances int
	// MaxMessageBytes is the size of the largest message. 64 MiB.
	MaxMessageBytes int
	// MaxDepth is the deepest nesting of JSON. 1,000.
	MaxDepth int
	// MaxTools is the most items kept from one list. 10,000.
	MaxTools int
	// MaxPages is the most pages read of one list. 50.
	MaxPages int
	// MaxInputRounds is how often one call may come back for input. 10. †
	MaxInputRounds int
	// MaxLogBytes is the size at which the stderr log is rotated. 5 MiB.
	MaxLogBytes int

	// History records the server's calls and restarts, in a System that keeps a history. Yes.
	History Switch `json:",omitzero"`
	// HistoryArguments adds the arguments of its calls. No.
	HistoryArguments Switch `json:",omitzero"`
	// Tracing gives its calls spans, in a System that has a tracer provider. Yes.
	Tracing Switch `json:",omitzero"`
}

// A BreakerScope says what a failed call counts against.
type BreakerScope string

// The scopes of a breaker.
const (
	// BreakerPerTool gives each tool a breaker. The server's opens when three tools fail in a row.
	BreakerPerTool BreakerScope = "tool"
	// BreakerPerServer has one breaker for all tools and profiles, which a restart closes.
	BreakerPerServer BreakerScope = "server"
)

// A Restart says when a server that has ended is started again, as in an OTP supervisor.
// One that is not stays parked until it is restarted on request, or its entry changes.
type Restart string

// The restart policies.
const (
	// Permanent always restarts it.
	Permanent Restart = "permanent"
	// Transient restarts it unless its process, once ready, has exited with status 0.
	Transient Restart = "transient"
	// Temporary never restarts it, nor repeats a start that failed.
	Temporary Restart = "temporary"
)
