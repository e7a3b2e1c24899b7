package actors

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog/schemacache"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/questions"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const maxWarnings = 20

// A handle is a server actor as seen from outside: its address, what it has
// published, and the things that outlive its connections.
type handle struct {
	tree     *tree
	pid      *actor.PID
	serial   int
	name     string
	identity string
	placed   bool // a cluster has put it here
	// base and scope are set on an instance of an unshared server.
	base  *handle
	scope string

	log       zerolog.Logger
	home      string
	stateDir  string
	secrets   *redact.Redactor
	stderr    *proc.Log
	cache     *schemacache.Cache
	questions *questions.Gate
	account   *oauth.Account // nil on stdio

	// The root publishes these.
	profiles  atomic.Pointer[[]string]
	instances atomic.Pointer[map[string]*handle]
	dismissed atomic.Bool
	// released is set on an instance whose client has left.
	released atomic.Bool
	// The server publishes these.
	offer  atomic.Pointer[offer]
	status atomic.Pointer[messages.Status]
	load   load

	// loginTried is the account's stamp as the last connection found it.
	loginTried atomic.Pointer[string]

	warnings struct {
		sync.Mutex
		texts  []string
		advice map[string]string
	}

	// tried ends with the first attempt to connect.
	tried    context.Context
	endTrial context.CancelFunc
	// stopped is closed when the actor takes no more messages, and gone when its
	// processes have ended too.
	stopped, gone chan struct{}
}

// An offer is what a server gives the registry.
type offer struct {
	listing  *catalog.Listing // nil until known
	starting bool
	parked   bool
	// serial counts the server's offers.
	serial int
}

// load holds the figures that change with every call.
type load struct {
	queued, inFlight, calls, failures, latency atomic.Int64
}

func newHandle(t *tree, serial int, cfg *config.Config, s *config.Server, identity string) *handle {
	h := &handle{
		tree: t, serial: serial, name: s.Name, identity: identity, placed: t.placed(s),
		log:      t.log.With().Str("server", s.Name).Logger(),
		home:     cfg.Home,
		stateDir: t.stateDir(cfg),
		secrets:  redact.New(s.Secrets),
		stopped:  make(chan struct{}), gone: make(chan struct{}),
	}
	h.tried, h.endTrial = context.WithCancel(context.Background())
	h.stderr = proc.NewLog(under(h.stateDir, "logs", store.Name(s.Name)+".log"), s.Policy.MaxLogBytes, h.secrets.String)
	h.cache = schemacache.New(under(h.stateDir, "cache", "schemas"))
	h.questions = questions.NewGate(h.log)
	if s.Kind() != config.Stdio {
		home := cfg.Home
		if home == "" {
			home = h.stateDir
		}
		h.account = oauth.New(s, home, h.log)
		h.account.Profile = cfg.Profile
	}
	h.profiles.Store(&[]string{})
	h.instances.Store(&map[string]*handle{})
	h.offer.Store(&offer{starting: true})
	h.status.Store(&messages.Status{Transport: string(s.Kind()), State: messages.Connecting, Since: time.Now(), Breaker: messages.BreakerIsClosed})
	return h
}

func (h *handle) send(m message) { h.tree.send(h.pid, m) }

// sendAll sends to the server and to each of its instances.
func (h *handle) sendAll(m message) {
	h.send(m)
	for _, instance := range *h.instances.Load() {
		instance.send(m)
	}
}

// redactor knows the entry's secrets and the tokens that its login has seen.
func (h *handle) redactor() *redact.Redactor {
	if h.account == nil {
		return h.secrets
	}
	return h.secrets.With(h.account.Secrets()...)
}

func (h *handle) redact(text string) string { return h.redactor().String(text) }

// warn records and logs, once, a fault of the server's that we put up with.
func (h *handle) warn(text, advice string) {
	text = h.redact(text)
	w := &h.warnings
	w.Lock()
	defer w.Unlock()
	if len(w.texts) < maxWarnings && !slices.Contains(w.texts, text) {
		if w.advice == nil {
			w.advice = map[string]string{}
		}
		w.texts, w.advice[text] = append(w.texts, text), advice
		h.log.Warn().Msg(text)
	}
}

// usedBy reports whether a profile has the server among its entries.
func (h *handle) usedBy(profile string) bool {
	return slices.Contains(*h.shared().profiles.Load(), profile)
}

// shared returns the server that h is an instance of, or else h.
func (h *handle) shared() *handle { return cmp.Or(h.base, h) }

// report returns the status that the server last published, with today's figures.
func (h *handle) report() messages.Status {
	s := *h.status.Load()
	s.Server, s.Instance = h.name, h.scope
	s.Queued, s.InFlight = int(h.load.queued.Load()), int(h.load.inFlight.Load())
	s.Calls, s.Failures = int(h.load.calls.Load()), int(h.load.failures.Load())
	s.Latency = time.Duration(h.load.latency.Load())
	s.Sampling = h.questions.Stats()
	h.warnings.Lock()
	defer h.warnings.Unlock()
	s.Warnings, s.Advice = slices.Clone(h.warnings.texts), maps.Clone(h.warnings.advice)
	return s
}

// awaitAll reports whether every channel was closed before ctx ended.
func awaitAll(ctx context.Context, channels ...<-chan struct{}) bool {
	for _, ch := range channels {
		select {
		case <-ch:
		case <-ctx.Done():
			return false
		}
	}
	return true
}
