package exercise

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/service/exercise/arguments"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	// maxHistory steps are kept, to be done again after a crash.
	maxHistory = 500
	// maxFailures ends a run in which the server fails so often that little else is learnt.
	maxFailures = 20
	// linger is how long a server is watched for a crash that comes after its answer.
	linger = 400 * time.Millisecond
)

// A run is the exercise of one server. One goroutine uses it.
type run struct {
	ctx     context.Context
	opts    Options
	target  *oneshot.Target
	scratch arguments.Scratch
	// limit is how long a call may be silent.
	limit time.Duration
	tools []*tool

	// client is nil between starts, and history is what has been done to it.
	client  *client
	history []step
	// failures counts the crashes and hangs, and stopped says that the run cannot go on.
	failures int
	stopped  bool

	doing    string
	findings findings
	report   Report
}

func (r *run) over() bool { return r.stopped || r.ctx.Err() != nil }

func (r *run) local() bool { return r.target.Servers[0].Kind() == config.Stdio }

func (r *run) showProgress(more string) {
	r.opts.Session.Progress(fmt.Sprintf("%s%s (%d found)", r.doing, more, len(r.findings.list)))
}

// found adds a finding, with what the server has written by now.
func (r *run) found(f Finding) {
	if f.Stderr == nil && r.client != nil {
		const enough = 5
		lines := r.client.stderr()
		f.Stderr = lines[max(len(lines)-enough, 0):]
	}
	r.findings.add(f)
}

func (r *run) unchecked(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(r.report.Unchecked, text) {
		r.report.Unchecked = append(r.report.Unchecked, text)
	}
}

func (r *run) stop(why string) {
	r.stopped = true
	r.unchecked("the rest of the run: %s", why)
}

// share returns one tool's part of the time for a phase. Only a slow tool uses it up.
func (r *run) share(total time.Duration) time.Duration {
	return min(max(total/time.Duration(len(r.tools)), total/12), total/4)
}

// start reports whether the server is running, and starts it if need be.
func (r *run) start() bool {
	if r.client != nil || r.over() {
		return !r.over()
	}
	// Whatever keeps a remote server running needs a moment to start it again.
	const patience, pause = 3 * time.Second, 250 * time.Millisecond
	var err error
	for began := time.Now(); ; wait.Sleep(r.ctx, pause) {
		r.client, err = connect(r.ctx, r.target, r.opts.Session)
		if err == nil || r.over() || time.Since(began) > patience {
			break
		}
	}
	if err == nil {
		return true
	}
	cause := err.Error()
	if explained, ok := errors.AsType[*messages.Error](err); ok {
		cause = explained.Cause
	}
	r.stop("the server did not come back")
	// That a remote one has not is part of its crash.
	if r.local() || r.failures == 0 {
		r.found(Finding{
			ID: "restart", Severity: Error, Text: "the server started once, and then would not start again", Evidence: []string{cause},
			Advice: "Recover at the start from what an earlier process left, such as a lock or half a file.",
		})
	}
	return false
}

// discard gets rid of a server that is in no state to be judged by how it stops.
func (r *run) discard() {
	if r.client != nil {
		r.client.kill()
	}
	r.client, r.history = nil, nil
}

// finish stops the server as a client does. A call may have left something that outlasts that.
func (r *run) finish() {
	if r.client == nil || r.over() {
		return
	}
	if err := r.lingerOn(); err != nil && len(r.history) > 0 {
		r.crashed(err)
		return
	}
	r.client.session.End()
	for _, fault := range r.client.takeFaults() {
		f := tolerated(fault.text, fault.advice)
		f.Evidence, f.repetition = []string{"this came when it was stopped after the calls"}, Repetition{}
		// It may still be logging or storing them. A later stop, after ordinary calls, shows a real fault.
		if r.client.gotExtreme {
			f.Severity, f.Evidence = Warning, []string{"this came when it was stopped after calls with very large values"}
		}
		r.found(f)
	}
	r.client, r.history = nil, nil
}

// lingerOn returns why the server has gone, if it goes soon.
func (r *run) lingerOn() error {
	for began := time.Now(); r.client.conn.Err() == nil && time.Since(began) < linger; {
		time.Sleep(linger / 40)
	}
	return r.client.conn.Err()
}

// patience is how long a step may be silent before it is looked into. That is less than the
// limit where the tool is known to be quick, since a hang is timed again once it is shrunk.
func (r *run) patience(s step) time.Duration {
	if s.tool.ordinary.args == nil {
		return r.limit
	}
	usual := s.tool.longest * time.Duration(len(s.args))
	return min(max(r.limit/8, 3*usual)+min(s.tool.maker.Wait(s.args[0]), longestWait), r.limit)
}

// do takes a step and judges all that comes of it. It returns nil unless each call was answered.
func (r *run) do(s step) []reply {
	if s.tool.dropped() || !r.start() {
		return nil
	}
	r.history = append(r.history[max(len(r.history)+1-maxHistory, 0):], s)
	r.client.gotExtreme = r.client.gotExtreme || s.grown && s.tool.maker.Class(s.args[0]) == arguments.Extreme
	replies := s.play(r.ctx, r.client.conn, r.patience(s), r.limit)
	for i, got := range replies {
		if got.outcome.answered() {
			r.judge(s, s.args[i], got)
		}
	}
	for _, fault := range r.client.takeFaults() {
		f := tolerated(fault.text, fault.advice)
		f.Evidence, f.repetition = []string{"this came with " + s.String()}, Repetition{Tool: s.tool.Original}
		if s.unreasonable() {
			f.Severity = Warning
		}
		r.found(f)
	}
	switch last := replies[len(replies)-1]; last.outcome {
	case barred:
		r.stop(r.findings.quote(last.text()))
	case working:
		r.unchecked("%s: it was still reporting progress after %v", s, r.limit)
		r.discard()
	case silent:
		r.hung(last.took)
	case lost:
		r.crashed(last.err)
	default:
		if s.plain() {
			s.tool.learn(s, last)
		}
		return replies
	}
	if r.failures >= maxFailures && !r.over() {
		r.stop(fmt.Sprintf("the server has failed %d times", r.failures))
	}
	return nil
}

// unreasonable reports whether a step asks more of a server than it owes.
func (s step) unreasonable() bool {
	return s.endless || s.tool.maker.Class(s.args[0]) >= arguments.Extreme
}
