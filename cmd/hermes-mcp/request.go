package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/params"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// connect reaches the one server of a target, for a request. The caller must end
// the session.
func (a *app) connect(ctx context.Context, t *target) (*session, error) {
	// A lazy server is needed now, and its cached lists may be old. An untrusted
	// one stays asleep until the request is approved.
	if !t.servers[0].Untrusted {
		t.afresh()
	}
	s, err := a.share(ctx, t)
	if err != nil {
		return nil, err
	}
	if err = s.await(ctx, nil, nil); err == nil {
		err = s.failure(t.servers[0])
	}
	if err != nil {
		s.end()
		return nil, err
	}
	return s, nil
}

// request sends a request to the session's one server, and shows its progress.
func (s *session) request(ctx context.Context, req messages.Request) (messages.Result, error) {
	status := s.app.stderr.Status
	defer status("")
	req.Server = s.servers[0].Name
	req.Caller.Progress = func(p messages.Progress) {
		done := fmt.Sprintf("%g", p.Progress)
		if p.Total > 0 {
			done = fmt.Sprintf("%.0f%%", 100*p.Progress/p.Total)
		}
		status(fmt.Sprintf("%s %s %s", req.Name, done, p.Message))
	}
	result, err := s.Do(ctx, req)
	return result, s.advise(err)
}

func argsFlag(cmd *cobra.Command) {
	cmd.Flags().String("args", "", "the arguments as one `JSON` object; - reads stdin, and @FILE a file")
}

// arguments reads --args and the words that are laid over it.
func (a *app) arguments(cmd *cobra.Command, words []string) (params.Arguments, error) {
	var object []byte
	var err error
	switch flag := cmd.Flags().Lookup("args"); {
	case !flag.Changed:
	case flag.Value.String() == "-":
		object, err = readAll(cmd.Context(), func() ([]byte, error) { return io.ReadAll(a.stdin) })
	case strings.HasPrefix(flag.Value.String(), "@"):
		object, err = readAll(cmd.Context(), func() ([]byte, error) { return os.ReadFile(flag.Value.String()[1:]) })
	default:
		object = append([]byte{}, flag.Value.String()...)
	}
	if err != nil {
		return params.Arguments{}, usagef("--args: %w", err)
	}
	args, err := params.ParseArguments(object, words)
	if err != nil {
		return args, &exitError{exitUsage, err}
	}
	return args, nil
}

// readAll lets Ctrl-C end a read that has nothing to say.
func readAll(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return data, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// typed returns the arguments as the parameters want them.
func (a *app) typed(args params.Arguments, name string, list []params.Param) (json.RawMessage, error) {
	for _, slip := range args.Slips(list) {
		a.warnf("%s", slip)
	}
	object, err := args.Object(list)
	if err != nil {
		return nil, usagef("%w\n  %s%s", err, name, params.Signature(list))
	}
	return object, nil
}
