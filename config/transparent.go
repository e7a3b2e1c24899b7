package config

import (
	"math"
	"reflect"
	"time"
)

// never stands for no limit where a key must have one. Several of it still fit a Duration.
const never = 50 * 365 * 24 * time.Hour

// Transparent returns a resolved entry as it applies to a client that has the server to
// itself. Limits that nobody wrote are lifted where they would end, delay or refuse what works
// without a supervisor. It reports false if the entry asks for something that cannot be done
// to messages that pass unchanged.
func (s *Server) Transparent() (Server, bool) {
	own, defaults := *s, Server{}.withDefaults(Policy{})
	if s.unwritten != nil {
		p, d := &own.Policy, s.unwritten
		lift(&p.Timeout, d.Timeout, never)
		lift(&p.MaxTimeout, d.MaxTimeout, never)
		lift(&p.ReconnectWait, d.ReconnectWait, never)
		lift(&p.MaxConcurrentCalls, d.MaxConcurrentCalls, math.MaxInt32)
		lift(&p.MaxQueuedCalls, d.MaxQueuedCalls, math.MaxInt32/2)
		if s.Inherit {
			lift(&p.ConnectTimeout, d.ConnectTimeout, 10*time.Minute)
			lift(&p.MaxMessageBytes, d.MaxMessageBytes, 1<<30)
			lift(&p.StdinGrace, d.StdinGrace, 2*time.Second) // what the SDKs' clients allow
		}
	}
	own.Parallel = !s.serial
	return own, s.Share == ShareClient && !s.Untrusted && len(s.Roots) == 0 && s.Protocol == Auto && s.Policy.Replicas == 1 && s.Policy.TaskAfter <= 0 &&
		s.Elicitation == defaults.Elicitation && reflect.DeepEqual(s.Sampling, defaults.Sampling)
}

func lift[T comparable](limit *T, unwritten, lifted T) {
	if *limit == unwritten {
		*limit = lifted
	}
}

// filledIn returns the fields of a resolved policy that were zero as it was written.
func filledIn(written, resolved Policy) *Policy {
	filled := reflect.ValueOf(&resolved).Elem()
	for field, value := range reflect.ValueOf(written).Fields() {
		if !value.IsZero() {
			filled.FieldByIndex(field.Index).SetZero()
		}
	}
	return &resolved
}

// parallel is the field of supports_parallel_tool_calls, which tells false from unset.
func parallel(s *Server) setting[bool] {
	field := boolean(&s.Parallel)
	read := field.reader
	field.reader = func(v value) error {
		err := read(v)
		s.serial = err == nil && !s.Parallel
		return err
	}
	return field
}
