// Package questions applies an entry's limits to what its server asks of a
// client: sampling, elicitation and roots. Entries must be resolved. Parameters
// and answers keep their bytes, except where a limit rewrites them.
package questions

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	// codeRefused is the code that MCP gives a request that the user rejects.
	codeRefused = -1
	// rootsTimeout bounds a caller's answer to roots/list, which needs no person.
	rootsTimeout = 30 * time.Second
	// complaintsPerMinute bounds the log lines that a server's questions can cause.
	complaintsPerMinute = 5

	declined  = `{"action":"decline"}`
	cancelled = `{"action":"cancel"}`
)

// A Gate keeps one server within its limits. It is safe for concurrent use.
type Gate struct {
	log        zerolog.Logger
	complaints zerolog.Logger

	mu         sync.Mutex
	admitted   []time.Time // the sampling requests of the last minute, oldest first
	toolRounds int         // the replies in a row that used tools
	stats      messages.Sampling
}

// NewGate returns a Gate that logs to log.
func NewGate(log zerolog.Logger) *Gate {
	return &Gate{
		log:        log,
		complaints: log.Sample(&zerolog.BurstSampler{Burst: complaintsPerMinute, Period: time.Minute}),
	}
}

// Stats returns the counts so far. Requests includes those that were refused, and
// Errors counts them and the ones that failed.
func (g *Gate) Stats() messages.Sampling {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.stats
}

// Admit checks a question that somebody else will answer, and returns the
// parameters to pass on. Its error is a [*messages.RPCError].
func (g *Gate) Admit(s *config.Server, q messages.Question) (json.RawMessage, error) {
	params, err := g.admit(s, q)
	if err != nil {
		return nil, g.refuse(s, q, err)
	}
	return params, nil
}

// Ask admits a question and has it answered, or refuses it if answer is nil. It
// returns when the timeout passes or ctx ends, even if answer does not.
//
// Its error is a [*messages.RPCError]; one from answer is returned as it is. An
// elicitation that fails otherwise is declined, and one left unanswered is cancelled.
func (g *Gate) Ask(ctx context.Context, s *config.Server, q messages.Question, answer Answerer) (json.RawMessage, error) {
	if q.Method == messages.ListRoots && len(s.Roots) > 0 {
		return Roots(s.Roots), nil
	}
	if answer == nil {
		return nil, g.refuse(s, q, errNobody)
	}
	var err error
	if q.Params, err = g.Admit(s, q); err != nil {
		return nil, err
	}
	switch q.Method {
	case messages.Sample:
		return g.sample(ctx, s, q, answer)
	case messages.Elicit:
		return g.elicit(ctx, s, q, answer)
	}
	result, err := answer.within(ctx, rootsTimeout, q)
	if err != nil {
		return nil, g.complain(s, q, err)
	}
	return result, nil
}

func (g *Gate) admit(s *config.Server, q messages.Question) (json.RawMessage, error) {
	switch {
	case q.Method == messages.ListRoots:
		return q.Params, nil
	case q.Method != messages.Sample && q.Method != messages.Elicit:
		return nil, &messages.RPCError{Code: jsonrpc.CodeMethodNotFound, Message: "a client answers only sampling, elicitation and roots"}
	case !isObject(q.Params):
		return nil, invalid("params must be an object")
	case q.Method == messages.Sample:
		return g.admitSampling(s, q.Params)
	case s.Elicitation.Disabled:
		return nil, errors.New("elicitation is turned off for this server (elicitation.enabled)")
	}
	return q.Params, nil
}

func (g *Gate) elicit(ctx context.Context, s *config.Server, q messages.Question, answer Answerer) (json.RawMessage, error) {
	result, err := answer.within(ctx, s.Elicitation.Timeout, q)
	if err == nil {
		return result, nil
	}
	if rpc := g.complain(s, q, err); errors.Is(err, rpc) {
		return nil, rpc
	}
	if errors.Is(err, errUnanswered) {
		return json.RawMessage(cancelled), nil
	}
	return json.RawMessage(declined), nil
}

// refuse counts and reports a question that is not passed on.
func (g *Gate) refuse(s *config.Server, q messages.Question, why error) *messages.RPCError {
	if q.Method == messages.Sample {
		g.mu.Lock()
		g.stats.Requests++
		g.stats.Errors++
		g.mu.Unlock()
	}
	return g.complain(s, q, why)
}

// complain logs why a question got no answer, and returns what to tell the server.
func (g *Gate) complain(s *config.Server, q messages.Question, why error) *messages.RPCError {
	secrets := redact.New(s.Secrets).Following(s.Fetched)
	text := secrets.String(fmt.Sprint(why)) // unlike Error, Sprint survives a nil pointer
	g.complaints.Warn().Str("method", excerpt(secrets.String(q.Method))).Str("cause", excerpt(text)).
		Msg("a question from the server was not answered")
	if rpc, ok := errors.AsType[*messages.RPCError](why); ok && rpc != nil {
		return rpc
	}
	return &messages.RPCError{Code: codeRefused, Message: text}
}

// excerpt fits untrusted text into a log line.
func excerpt(s string) string { return printable.Line(fmt.Sprintf("%.300s", s)) }

func invalid(format string, args ...any) error {
	return &messages.RPCError{Code: jsonrpc.CodeInvalidParams, Message: fmt.Sprintf(format, args...)}
}
