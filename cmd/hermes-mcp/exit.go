package main

import (
	"errors"
	"fmt"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// The exit statuses, which scripts rely on.
const (
	exitDone        = 0
	exitFailed      = 1 // a server or a tool failed
	exitUsage       = 2 // the command line or the config is wrong
	exitUnknown     = 3 // no such server or tool
	exitNeedsPerson = 4 // a login or an approval is needed
)

// An exitError chooses the exit status. With no err, all has been said already.
type exitError struct {
	status int
	err    error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit status %d", e.status)
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// exitWith ends a verb with a status and no message. exitDone gives nil.
func exitWith(status int) error {
	if status == exitDone {
		return nil
	}
	return &exitError{status: status}
}

// usagef reports a mistake in the command line or the config.
func usagef(format string, args ...any) error {
	return &exitError{exitUsage, fmt.Errorf(format, args...)}
}

// statusOf returns the exit status for a verb's error.
func statusOf(err error) int {
	if err == nil {
		return exitDone
	}
	if e, ok := errors.AsType[*exitError](err); ok {
		return e.status
	}
	e, ok := errors.AsType[*messages.Error](err)
	if !ok {
		return exitFailed
	}
	switch e.Kind {
	case messages.InvalidConfig, messages.InvalidRequest:
		return exitUsage
	case messages.UnknownServer, messages.UnknownName:
		return exitUnknown
	case messages.NeedsLogin, messages.NeedsApproval:
		return exitNeedsPerson
	default:
		return exitFailed
	}
}

// together returns the status of several outcomes: theirs if the failures agree.
func together(a, b int) int {
	if a == exitDone || b == exitDone || a == b {
		return max(a, b)
	}
	return exitFailed
}

// report prints an error, if it has anything to say, and returns its exit status.
func (a *app) report(err error) int {
	if e, ok := errors.AsType[*exitError](err); err != nil && (!ok || e.err != nil) {
		a.stderr.Printf("%s %s\n", a.stderr.Paint(terminal.Red, "error:"), printable.Text(err.Error()))
	}
	return statusOf(err)
}

// warnf prints something that does not change the exit status.
func (a *app) warnf(format string, args ...any) {
	a.stderr.Printf("%s %s\n", a.stderr.Paint(terminal.Yellow, "warning:"), printable.Text(fmt.Sprintf(format, args...)))
}

// notef prints a line that is no result.
func (a *app) notef(format string, args ...any) {
	a.stderr.Printf("%s\n", printable.Text(fmt.Sprintf(format, args...)))
}
