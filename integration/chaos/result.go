package chaos

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A resultSpec is what each result of a call must be like. A call that gets none is not judged.
type resultSpec struct {
	Contains   string    `toml:"contains"`
	Matches    string    `toml:"matches"`
	Structured arguments `toml:"structured"`
	IsError    *bool     `toml:"is_error"`
}

func (s *resultSpec) validate() error {
	if s == nil {
		return nil
	}
	if *s == (resultSpec{}) {
		return errors.New("its result expects nothing: add contains, matches, structured or is_error")
	}
	if _, err := regexp.Compile(numbered(s.Matches, "1")); err != nil {
		return fmt.Errorf("result.matches: %w", err)
	}
	return nil
}

func (s *resultSpec) expectsError() bool { return s != nil && s.IsError != nil && *s.IsError }

// mismatch says how the result of the call with that tag differs, if it does.
func (s *resultSpec) mismatch(result messages.Result, tag string) string {
	if s == nil {
		return ""
	}
	switch text := result.Text(); {
	case result.IsError && !s.expectsError():
		return "is an error"
	case !result.IsError && s.expectsError():
		return "is not an error"
	case !strings.Contains(text, numbered(s.Contains, tag)):
		return fmt.Sprintf("lacks %q", numbered(s.Contains, tag))
	case s.Matches != "" && !matchesPattern(numbered(s.Matches, tag), text):
		return fmt.Sprintf("does not match %q", numbered(s.Matches, tag))
	case s.Structured != "" && !includes(jsonrpc.Get(result.Raw, "structuredContent"), []byte(numbered(string(s.Structured), tag))):
		return "has structuredContent without " + numbered(string(s.Structured), tag)
	default:
		return ""
	}
}

func matchesPattern(pattern, text string) bool {
	matched, _ := regexp.MatchString(pattern, text) // It was valid with another number.
	return matched
}

// includes reports whether got is want, but for further members in its objects.
func includes(got, want json.RawMessage) bool {
	if !jsonrpc.IsObject(want) {
		var a, b any
		return json.Unmarshal(got, &a) == nil && json.Unmarshal(want, &b) == nil && reflect.DeepEqual(a, b)
	}
	for key, value := range jsonrpc.Members(want) {
		if !includes(jsonrpc.Get(got, key), value) {
			return false
		}
	}
	return jsonrpc.IsObject(got)
}

// resultCheckers returns a check for each call that says what its results must be.
func (s *spec) resultCheckers() (all []checker) {
	for i, spec := range s.Calls {
		if spec.Result == nil {
			continue
		}
		name := fmt.Sprintf("%s gives the result of [[call]] number %d, %s", spec.Server, i+1, spec.Tool)
		all = append(all, checker{name, AboutExpectations, func(h *history, f *finding) {
			judged := 0
			for _, r := range h.servers {
				for _, c := range r.calls {
					if c.Spec != i || c.Digest == "" {
						continue
					}
					judged++
					if c.Mismatch != "" {
						f.breakf("%s: its result %s: %s", r.about(&c), c.Mismatch, cmp.Or(c.Excerpt, "(empty)"))
					}
				}
			}
			f.saw(judged, "no call got a result", "%s compared", count(judged, "result"))
		}})
	}
	return all
}
