package questions

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func (g *Gate) admitSampling(s *config.Server, params json.RawMessage) (json.RawMessage, error) {
	if !maySample(s) {
		return nil, errors.New("sampling is turned off for this server (sampling.enabled)")
	}
	req, err := limit(&s.Sampling, params)
	if err != nil {
		return nil, err
	}
	if !g.take(time.Now(), s.Sampling.MaxRPM, req.tokens) {
		return nil, fmt.Errorf("over the limit of %d sampling requests a minute (sampling.max_rpm)", s.Sampling.MaxRPM)
	}
	if line := g.log.WithLevel(level(s.Sampling.LogLevel)); line.Enabled() {
		line.Str("model", excerpt(redact.New(s.Secrets).Following(s.Fetched).String(req.model))).Int("maxTokens", req.tokens).
			Msg("the server asks for sampling")
	}
	return req.params, nil
}

// take counts a request, unless the last minute is full. One that is refused takes
// no place, so a server that keeps asking still gets its share.
func (g *Gate) take(now time.Time, perMinute, tokens int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	for len(g.admitted) > 0 && now.Sub(g.admitted[0]) >= time.Minute {
		g.admitted = g.admitted[1:]
	}
	if len(g.admitted) >= perMinute {
		return false
	}
	g.admitted = append(g.admitted, now)
	g.stats.Requests++
	g.stats.Tokens += tokens
	return true
}

func (g *Gate) sample(ctx context.Context, s *config.Server, q messages.Question, answer Answerer) (json.RawMessage, error) {
	result, err := answer.within(ctx, s.Sampling.Timeout, q)
	if err == nil {
		err = g.countRound(usesTools(result), s.Sampling.MaxToolRounds)
	}
	if err != nil {
		g.mu.Lock()
		g.stats.Errors++
		g.mu.Unlock()
		return nil, g.complain(s, q, err)
	}
	return redact.New(s.Secrets).Following(s.Fetched).JSON(result), nil
}

// countRound fails a reply that is one tool use too many. That ends the server's
// loop, as a text reply does, so both start the count again.
func (g *Gate) countRound(toolUse bool, most int) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !toolUse {
		g.toolRounds = 0
		return nil
	}
	g.stats.ToolUses++
	if g.toolRounds++; g.toolRounds > most {
		g.toolRounds = 0
		return tooManyRounds(most)
	}
	return nil
}

// usesTools reports whether a message or a result calls a tool. Its content is
// one block or a list.
func usesTools(message json.RawMessage) bool {
	content := jsonrpc.Get(message, "content")
	for block := range jsonrpc.Elements(content) {
		if jsonrpc.GetString(block, "type") == "tool_use" {
			return true
		}
	}
	return jsonrpc.GetString(content, "type") == "tool_use"
}

func level(name string) zerolog.Level {
	switch name {
	case "debug":
		return zerolog.DebugLevel
	case "warn", "warning":
		return zerolog.WarnLevel
	case "error":
		return zerolog.ErrorLevel
	default:
		return zerolog.InfoLevel
	}
}
