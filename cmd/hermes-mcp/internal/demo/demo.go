// Package demo supervises the sample servers, breaks them, and tells what happens.
// It touches no disk.
package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/service/samples"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const flaky = "flaky"

// Options say how the demo is shown.
type Options struct {
	// Show gets each line as it happens, on the calling goroutine.
	Show func(Line)
	// Pause is the reader's time between scenes.
	Pause  time.Duration
	Logger zerolog.Logger
}

// A demo is one run. One goroutine acts and narrates, so the lines keep their order.
type demo struct {
	Options
	began  time.Time
	system *actors.System
	events <-chan messages.Event
	// pids has the process of each server that is ready.
	pids map[string]int
}

// Run plays every scene. It fails if the supervisor does not do what they say.
func Run(ctx context.Context, opts Options) (err error) {
	cfg, err := samples.Config()
	if err != nil {
		return err
	}
	// The usual backoff would take half a minute to park a server.
	cfg.Policy = config.Policy{BackoffInitial: 150 * time.Millisecond, ReconnectRetries: 3}

	d := &demo{Options: opts, began: time.Now(), pids: map[string]int{}}
	if d.system, err = actors.Start(ctx, cfg, actors.Options{Logger: opts.Logger}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.system.Close()) }()
	d.events = d.system.Events(ctx)

	for _, scene := range []struct {
		title string
		play  func(context.Context) error
	}{
		{"Start two servers, and call them", d.start},
		{"Kill one: it is back at once", d.kill},
		{"Crash one in the middle of a call: the call is not sent twice", d.crash},
		{"Add one that keeps crashing: it backs off, and is parked", d.flap},
		{"Stop: every process ends", d.stop},
	} {
		d.show(Line{Kind: Scene, Text: scene.title})
		if err := scene.play(ctx); err != nil {
			return fmt.Errorf("the demo went wrong: %w", err)
		}
		select {
		case <-time.After(d.Pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (d *demo) start(ctx context.Context) error {
	if err := d.until(ctx, func(messages.Event) bool { return len(d.pids) == 2 }); err != nil {
		return err
	}
	if err := d.call(ctx, samples.Echo, "echo", `{"hello":"world"}`, ""); err != nil {
		return err
	}
	return d.call(ctx, samples.Worker, "sleep", `{"ms":50}`, "")
}

func (d *demo) kill(ctx context.Context) error {
	pid := d.pids[samples.Echo]
	process, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	defer func() { _ = process.Release() }()
	d.show(Line{Kind: Fault, Server: samples.Echo, Label: "kill -9", Text: fmt.Sprintf("pid %d", pid)})
	if err := process.Kill(); err != nil {
		return err
	}
	if err := d.until(ctx, reaches(samples.Echo, messages.Ready)); err != nil {
		return err
	}
	return d.call(ctx, samples.Echo, "echo", `{"still":"here"}`, "")
}

func (d *demo) crash(ctx context.Context) error {
	if err := d.call(ctx, samples.Worker, "die", "", messages.OutcomeUnknown); err != nil {
		return err
	}
	return d.until(ctx, reaches(samples.Worker, messages.Ready))
}

func (d *demo) flap(ctx context.Context) error {
	server, err := samples.Server(faults.Script{
		Name: flaky, Tools: []string{"echo"}, Capabilities: `{"tools":{}}`,
		Faults: []faults.Fault{{Kind: faults.Flap, Text: "lost the database"}},
	})
	if err != nil {
		return err
	}
	if err := d.system.Add(ctx, server); err != nil {
		return err
	}
	if err := d.until(ctx, reaches(flaky, messages.Parked)); err != nil {
		return err
	}
	if err := d.call(ctx, flaky, "echo", "", messages.Unavailable); err != nil {
		return err
	}
	return d.call(ctx, samples.Echo, "echo", `{"others":"unharmed"}`, "")
}

func (d *demo) stop(context.Context) error {
	if err := d.system.Close(); err != nil {
		return err
	}
	for _, name := range []string{samples.Echo, samples.Worker} {
		d.show(Line{Kind: State, Server: name, Label: string(messages.Stopped), Text: fmt.Sprintf("pid %d is gone", d.pids[name])})
	}
	return nil
}

func reaches(server string, state messages.State) func(messages.Event) bool {
	return func(ev messages.Event) bool { return ev.Server == server && ev.State == state }
}
