package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/messages"
)

// stepTimeout bounds each wait. It is long enough for a busy machine.
const stepTimeout = 30 * time.Second

// A Kind says what a Line tells.
type Kind string

// The kinds of line.
const (
	Scene   Kind = "scene"   // Text says what comes next
	State   Kind = "state"   // Label is the server's new state
	Fault   Kind = "fault"   // we broke something
	Call    Kind = "call"    // we call a tool
	Result  Kind = "result"  // the tool's answer
	Refusal Kind = "refusal" // the error that a call ended in
)

// A Line is one thing that happened.
type Line struct {
	// At is the time since the demo began.
	At     time.Duration `json:"atNs"`
	Kind   Kind          `json:"kind"`
	Server string        `json:"server,omitempty"`
	Label  string        `json:"label,omitempty"`
	Text   string        `json:"text,omitempty"`
}

func (d *demo) show(line Line) {
	line.At = time.Since(d.began)
	d.Show(line)
}

// until narrates changes of state, up to one that done accepts.
func (d *demo) until(ctx context.Context, done func(messages.Event) bool) error {
	timeout := time.After(stepTimeout)
	for {
		select {
		case <-timeout:
			return fmt.Errorf("nothing came of it within %v", stepTimeout)
		case ev, open := <-d.events:
			if !open {
				return errors.Join(errors.New("the events ended early"), ctx.Err())
			}
			if ev.Kind != messages.StateChanged {
				continue
			}
			d.narrate(ev)
			if done(ev) {
				return nil
			}
		}
	}
}

func (d *demo) narrate(ev messages.Event) {
	line := Line{Kind: State, Server: ev.Server, Label: string(ev.State)}
	_, wasReady := d.pids[ev.Server]
	delete(d.pids, ev.Server)
	wait := ev.RetryAt.Sub(ev.Time)
	switch {
	case ev.State == messages.Ready:
		d.pids[ev.Server] = ev.PID
		line.Text = fmt.Sprintf("pid %d", ev.PID)
	case ev.State == messages.Connecting && wasReady:
		line.Label, line.Text = "restarting", brief(ev.Cause)
	case ev.State == messages.Backoff:
		line.Text = fmt.Sprintf("it crashed; next try in %v", wait.Round(10*time.Millisecond))
	case ev.State == messages.Parked:
		line.Text = fmt.Sprintf("out of retries; tries by itself in %.0f minutes", wait.Minutes())
	default:
		return
	}
	d.show(line)
}

// brief returns the root of a cause, without the output that it quotes.
func brief(cause string) string {
	cause, _, _ = strings.Cut(cause, ";")
	return strings.TrimSpace(cause[strings.LastIndex(cause, ":")+1:])
}

// call calls a tool, which must end in that kind of error, or with none in a result.
func (d *demo) call(ctx context.Context, server, tool, args string, want messages.ErrorKind) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	d.show(Line{Kind: Call, Server: server, Label: "call", Text: strings.TrimSpace(tool + " " + args)})
	result, err := d.system.Do(ctx, messages.Request{Server: server, Name: tool, Arguments: json.RawMessage(args)})
	switch e, _ := errors.AsType[*messages.Error](err); {
	case err == nil && want == "":
		d.show(Line{Kind: Result, Server: server, Label: "result", Text: result.Text()})
	case err == nil:
		return fmt.Errorf("calling %s did not fail", tool)
	case e != nil && e.Kind == want:
		d.show(Line{Kind: Refusal, Server: server, Label: "error", Text: explain(e)})
	default:
		return err
	}
	return nil
}

// explain fits the parts of an error on a narrow screen.
func explain(e *messages.Error) string {
	lines := []string{string(e.Kind), brief(e.Cause)}
	for _, quoted := range strings.Split(e.Cause, "\n")[1:] {
		lines = append(lines, "its stderr: "+strings.TrimSpace(quoted))
	}
	return strings.Join(append(lines, firstSentence(e.Next)), "\n")
}

// firstSentence leaves out advice that only suits a configured server.
func firstSentence(s string) string {
	first, _, _ := strings.Cut(s, ". ")
	return strings.TrimSuffix(first, ".") + "."
}
