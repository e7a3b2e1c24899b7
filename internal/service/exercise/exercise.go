// Package exercise looks for a server's own bugs by calling its tools. The tree starts the
// server as a gateway would, and the calls go straight to the connection, so that no queue,
// breaker or retry hides what the server does.
//
// A false alarm is worse than a miss. A check that depends on timing repeats itself or has a
// control, and what is only suspect is a [Warning].
package exercise

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/service/exercise/arguments"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
)

// defaultLimit is how long a call may go with neither an answer nor progress.
const defaultLimit = 15 * time.Second

// Options say what to call and what to put up with.
type Options struct {
	Seed uint64
	// Allow and Only are globs of tools. Allow adds to the read-only ones, and Only, unless
	// it is empty, leaves out the rest.
	Allow, Only []string
	// Accept are globs of the IDs of findings that do not fail the run.
	Accept []string
	// Scratch is where the directory for made-up paths goes. Empty means the system's place.
	Scratch string
	// Repeat returns the command that shows a finding again.
	Repeat  func(Repetition) string
	Session oneshot.Options
}

// A Result is a strict check of one server, and what calling its tools added.
type Result struct {
	oneshot.Check
	// Exercise is nil unless the tools were to be called, and the server connected.
	Exercise *Report `json:"exercise,omitempty"`
}

// A Report is what an exercise found. Its text holds no secrets, but may quote the server.
type Report struct {
	Seed    uint64        `json:"seed"`
	Elapsed time.Duration `json:"elapsedNs"`
	Called  []Called      `json:"called"`
	LeftOut []LeftOut     `json:"leftOut"`
	// Findings has the errors first, and those that were accepted last.
	Findings []Finding `json:"findings"`
	// Unchecked says what could not be tested, and why.
	Unchecked []string `json:"unchecked,omitempty"`
}

// Called counts the calls of one tool.
type Called struct {
	Tool      string `json:"tool"`
	Calls     int    `json:"calls"`
	Succeeded int    `json:"succeeded"`
}

// LeftOut is a tool that was not called.
type LeftOut struct {
	Tool   string `json:"tool"`
	Reason string `json:"reason"`
}

// Run exercises the one server of a target, which a strict check, now over, was about. However
// it returns, its processes and files are gone.
func Run(ctx context.Context, t *oneshot.Target, check oneshot.Check, opts Options) (Result, error) {
	if check.Error != nil {
		return Result{Check: check}, nil
	}
	began := time.Now()
	scratch, err := arguments.NewScratch(opts.Scratch)
	if err != nil {
		return Result{}, fmt.Errorf("making a scratch directory: %w", err)
	}
	defer os.RemoveAll(string(scratch))
	defer opts.Session.Progress("")

	server := t.Servers[0]
	r := &run{
		ctx: ctx, opts: opts, target: t, scratch: scratch,
		limit:    cmp.Or(server.Policy.Timeout, t.Config.Policy.Timeout, defaultLimit),
		findings: findings{redactor: t.Redactor(server)},
		report:   Report{Seed: opts.Seed, Called: []Called{}, LeftOut: []LeftOut{}},
	}
	leaveAlone(&server.Policy, max(r.limit, defaultLimit, 5*check.Latency))
	for _, text := range check.Warnings {
		r.findings.add(tolerated(text, check.Advice[text]))
	}
	if r.start() {
		r.choose(check)
		r.exercise()
	}
	r.discard()
	if ctx.Err() != nil {
		return Result{}, ctx.Err()
	}
	r.report.Elapsed = time.Since(began)
	return r.result(check), nil
}

// leaveAlone keeps the tree from stopping, replacing or probing a server by itself.
func leaveAlone(p *config.Policy, connect time.Duration) {
	p.ConnectTimeout, p.Replicas = connect, 1
	p.ReconnectRetries, p.KeepaliveInterval = config.Off, config.Off
	p.IdleTimeout, p.MaxLifetime, p.MaxMemory = config.Off, config.Off, config.Off
}

// choose decides which tools are called.
func (r *run) choose(check oneshot.Check) {
	allowed, wanted := catalog.Matcher(r.opts.Allow), catalog.Matcher(r.opts.Only)
	leave := func(tool, reason string) { r.report.LeftOut = append(r.report.LeftOut, LeftOut{tool, reason}) }
	for _, t := range r.client.session.Catalog().Tools {
		switch {
		case len(r.opts.Only) > 0 && !wanted(t.Original):
			leave(t.Original, "not named by --only")
		case !t.ReadOnly && !allowed(t.Original):
			leave(t.Original, "not marked read-only, and not named by --allow")
		default:
			r.tools = append(r.tools, newTool(t, r.opts.Seed, r.scratch))
		}
	}
	for _, w := range check.Withheld {
		leave(w.Tool, w.Reason)
	}
}

func (r *run) exercise() {
	if len(r.tools) == 0 {
		r.findings.add(Finding{
			ID: "uncalled", Severity: Warning, Text: "no tool was called, so this shows no more than --strict does",
			Advice: "Give each tool that changes nothing the annotation readOnlyHint: true, or name tools with --allow.",
		})
		return
	}
	readers := slices.DeleteFunc(slices.Clone(r.tools), func(t *tool) bool { return !t.ReadOnly })
	writers := slices.DeleteFunc(slices.Clone(r.tools), func(t *tool) bool { return t.ReadOnly })
	for _, phase := range []struct {
		name  string
		check func(*tool)
		tools []*tool
	}{
		{"first calls", r.findOrdinary, r.tools},
		{"arguments", r.tryArguments, r.tools},
		{"large values", r.tryLarge, readers},
		{"parallel calls", r.compareParallel, r.tools},
		{"parallel writes", r.checkWrites, writers},
		{"ping and cancel", r.interrupt, r.tools},
		// The room that large values have left in its heap would hide a leak.
		{"restarting", func(*tool) { r.finish() }, r.tools[:1]},
		{"repeated calls", r.watchUsage, r.tools},
		{"restarting", func(*tool) { r.finish() }, r.tools[:1]},
		// These come last, since a server that stores them is slower from then on.
		{"large writes", r.tryLarge, writers},
	} {
		for i, t := range phase.tools {
			r.doing = fmt.Sprintf("%s: %s, %d of %d: %s", r.target.Servers[0].Name, phase.name, i+1, len(phase.tools), t.Original)
			if !r.over() {
				r.showProgress("")
				phase.check(t)
			}
		}
	}
	r.finish()
}

// result puts the report together.
func (r *run) result(check oneshot.Check) Result {
	total := 0
	for _, t := range r.tools {
		r.report.Called, total = append(r.report.Called, t.count), total+t.count.Calls
		if t.count.Succeeded == 0 && t.refusal != "" {
			r.findings.add(t.finding("refused", Warning, nil, "refused every call, so its results were not checked", t.refusal).
				advise("Give its inputSchema a default or examples that work, or start the server with data and with access to the --scratch directory."))
		}
	}
	if text := tooFewRepeats(r.tools); text != "" {
		r.unchecked("%s", text)
	}
	r.report.Findings = r.findings.sorted(catalog.Matcher(r.opts.Accept))
	for i := range r.report.Findings {
		f := &r.report.Findings[i]
		f.Repeat = r.opts.Repeat(f.repetition)
	}
	check.OK = !slices.ContainsFunc(r.report.Findings, Finding.Fails)
	check.Calls, check.Limits.Call = &total, r.limit
	return Result{Check: check, Exercise: &r.report}
}
