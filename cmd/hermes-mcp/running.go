package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
)

const howToStart = "An editor starts one by running `hermes-mcp connect`, and `hermes-mcp serve --http PORT` runs one here"

// running is some of the gateways that are running, with a connection to each.
type running struct {
	place control.Place
	conns []*control.Conn
	// others are those that were not chosen, and silent says which do not answer.
	others []control.Info
	silent error
}

// running finds the gateways that chosen accepts. The caller must close them.
func (a *app) running(ctx context.Context, chosen func(control.Place, *control.Info) bool) (*running, error) {
	place, err := a.place()
	if err != nil {
		return nil, err
	}
	r := &running{place: place}
	r.conns, r.silent = place.DialAll(ctx)
	r.conns = slices.DeleteFunc(r.conns, func(c *control.Conn) bool {
		if chosen(place, &c.Info) {
			return false
		}
		r.others = append(r.others, c.Info)
		_ = c.Close()
		return true
	})
	return r, nil
}

// ofThisConfig chooses the gateways that serve the entries that we would read.
func ofThisConfig(place control.Place, info *control.Info) bool {
	return info.Serves(place.Location) && !info.Demo
}

func (r *running) close() {
	for _, c := range r.conns {
		_ = c.Close()
	}
}

// none explains that no gateway was chosen.
func (r *running) none() error {
	if r.silent != nil {
		return r.silent
	}
	if len(r.others) == 0 {
		return fmt.Errorf("%w. %s", control.ErrNone, howToStart)
	}
	var others []string
	for _, info := range r.others {
		others = append(others, describe(info))
	}
	return fmt.Errorf("%w that matches. Choose one of these with --pid:\n  %s", control.ErrNone, strings.Join(others, "\n  "))
}

// describe names a gateway by how it was started.
func describe(info control.Info) string {
	text := fmt.Sprintf("%s gateway (pid %d)", info.Kind, info.PID)
	if info.URL != "" {
		text += " at " + info.URL
	}
	if info.Demo {
		return text + " with the sample servers"
	}
	if len(info.Files) > 0 {
		text += " of " + strings.Join(info.Files, ", ")
	}
	if !slices.Equal(info.Profiles, []string{"default"}) {
		text += " for profile " + strings.Join(info.Profiles, ", ")
	}
	return text
}

// pidFlag adds --pid, and returns what chooses that gateway, or else those of the config.
func pidFlag(cmd *cobra.Command) func(control.Place, *control.Info) bool {
	pid := cmd.Flags().Int("pid", 0, "only the gateway with this process `id`, whatever its config")
	return func(place control.Place, info *control.Info) bool {
		if cmd.Flags().Changed("pid") {
			return info.PID == *pid
		}
		return info.Serves(place.Location)
	}
}

// An outcome is what one gateway made of a request.
type outcome struct {
	PID  int          `json:"pid"`
	Kind control.Kind `json:"kind"`
	control.Reloaded
}

// tell makes a request of each gateway, and has said word each reply for a person.
func (a *app) tell(ctx context.Context, r *running, req control.Request, asJSON bool, said func(control.Reply) (string, error)) error {
	outcomes, status := []outcome{}, a.report(r.silent)
	for _, c := range r.conns {
		if req.Profile = ""; slices.Contains(c.Info.Profiles, r.place.Profile) {
			req.Profile = r.place.Profile
		}
		var text string
		reply, err := c.Ask(ctx, req)
		if req.Op == control.Stop && (err == nil || errors.Is(err, control.ErrNone)) {
			err = c.Wait(ctx)
		}
		if err == nil {
			text, err = said(reply)
		}
		if err != nil {
			reply.Reloaded.Error = err.Error()
		} else if !asJSON {
			a.stdout.Line(describe(c.Info) + ": " + text)
		}
		outcomes, status = append(outcomes, outcome{c.Info.PID, c.Info.Kind, reply.Reloaded}), together(status, a.report(err))
	}
	if asJSON {
		if err := a.stdout.JSON(outcomes); err != nil {
			return err
		}
	}
	return exitWith(status)
}
