package chaos

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	maxCallers = 10_000
	maxSamples = 1_000
	maxWeight  = 1_000_000
	minEvery   = 10 * time.Millisecond
)

func (s *spec) validate() error {
	switch {
	case s.Duration == 0 || s.Settle == 0:
		return errors.New("duration and settle must be above zero")
	case s.Callers < 1 || s.Callers > maxCallers:
		return fmt.Errorf("callers must be from 1 to %d", maxCallers)
	case len(s.Calls)+len(s.Steps) == 0:
		return errors.New("there is nothing to do: add a [[call]] or a [[step]]")
	}
	return errors.Join(
		each("sample", s.Samples, sampleSpec.validate), each("call", s.Calls, callSpec.validate),
		each("step", s.Steps, stepSpec.validate), each("expect", s.Expects, expectSpec.validate),
	)
}

// each returns the first problem among the tables of one name.
func each[T any](name string, tables []T, validate func(T) error) error {
	for i, table := range tables {
		if err := validate(table); err != nil {
			return fmt.Errorf("[[%s]] number %d: %w", name, i+1, err)
		}
	}
	return nil
}

func (s sampleSpec) validate() error {
	transports := []string{"stdio", "http", "sse"}
	switch {
	case s.Name == "":
		return errors.New("it needs a name")
	case s.Count < 0 || s.Count > maxSamples:
		return fmt.Errorf("count must be from 1 to %d", maxSamples)
	case s.Transport != "" && !slices.Contains(transports, s.Transport):
		return fmt.Errorf("unknown transport %q; %s", s.Transport, hint(s.Transport, transports))
	case s.Revision != "" && !slices.Contains(revision.Supported(), s.Revision):
		return fmt.Errorf("unknown revision %q; %s", s.Revision, hint(s.Revision, revision.Supported()))
	}
	return nil
}

func (c callSpec) validate() error {
	switch {
	case c.Tool == "":
		return errors.New("it needs a tool")
	case c.Weight != nil && (*c.Weight < 1 || *c.Weight > maxWeight):
		return fmt.Errorf("weight must be from 1 to %d", maxWeight)
	}
	return cmp.Or(c.Result.validate(), validPattern(c.Server))
}

func (s stepSpec) validate() error {
	lasting := slices.ContainsFunc(s.Fault, func(h harm) bool { return h.signal == "" || h.signal == stop })
	switch {
	case len(s.Fault) == 0:
		return errors.New("it needs a fault")
	case s.For > 0 && s.Until != "":
		return errors.New("give for or until, not both")
	case s.Every > 0 && time.Duration(s.Every) < minEvery:
		return fmt.Errorf("every must be at least %v", minEvery)
	case s.Every > 0 && (s.Until != "" || lasting && s.For == 0):
		return errors.New("with every, say with for how long each fault lasts")
	case s.standing() && s.signals():
		return errors.New("kill, stop and resume need a time: add at or every")
	}
	return validPattern(s.Server)
}

// standing reports whether the fault is in place before the server starts.
func (s stepSpec) standing() bool { return s.At == nil && s.Every == 0 }

func (s stepSpec) signals() bool {
	return slices.ContainsFunc(s.Fault, func(h harm) bool { return h.signal != "" })
}

func (e expectSpec) validate() error {
	kinds := []messages.ErrorKind{
		messages.Unavailable, messages.Busy, messages.BreakerOpen, messages.Timeout, messages.Cancelled,
		messages.OutcomeUnknown, messages.BadReply, messages.Rejected, messages.NeedsLogin,
	}
	for _, kind := range e.Errors {
		if !slices.Contains(kinds, kind) {
			return fmt.Errorf("unknown error %q; %s", kind, hint(kind, kinds))
		}
	}
	switch {
	case e.MinSuccess != nil && !(*e.MinSuccess >= 0 && *e.MinSuccess <= 1):
		return errors.New("min_success must be from 0 to 1")
	case e.MaxStarts != nil && *e.MaxStarts < 1:
		return errors.New("max_starts must be above zero")
	case e.MaxCrashes != nil && *e.MaxCrashes < 0:
		return errors.New("max_crashes must not be negative")
	case len(e.States)+len(e.Never)+len(e.Errors) == 0 && e.Recovery == 0 && e.MinSuccess == nil && e.MaxStarts == nil && e.MaxCrashes == nil:
		return errors.New("it expects nothing: add states, never, errors, recovery, min_success, max_starts or max_crashes")
	}
	return validPattern(e.Server)
}

func validPattern(pattern string) error {
	if pattern == "" {
		return errors.New(`it needs a server: a name, or a pattern such as "*"`)
	}
	if _, err := path.Match(pattern, ""); err != nil {
		return fmt.Errorf("server %q: %w", pattern, err)
	}
	return nil
}

// matches reports whether a table's server key names a server.
func matches(pattern, server string) bool {
	ok, _ := path.Match(pattern, server)
	return ok || pattern == server || pattern == "*"
}

// patterns returns the server key of every table.
func (s *spec) patterns() (all []*string) {
	for i := range s.Calls {
		all = append(all, &s.Calls[i].Server)
	}
	for i := range s.Steps {
		all = append(all, &s.Steps[i].Server)
	}
	for i := range s.Expects {
		all = append(all, &s.Expects[i].Server)
	}
	return all
}

// aimAt makes every table name one server.
func (s *spec) aimAt(server string) error {
	if len(s.Samples) > 0 {
		return errors.New("it has [[sample]] servers, and so takes no other")
	}
	named := ""
	for _, pattern := range s.patterns() {
		if *pattern != "" && *pattern != "*" {
			if named != "" && named != *pattern {
				return fmt.Errorf("it is about %q and %q, and only one server was given", named, *pattern)
			}
			named = *pattern
		}
		*pattern = server
	}
	return nil
}
