package chaos

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/util/suggest"
	"github.com/hermes-mcp/hermes-mcp/internal/util/textfile"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const maxScenarioBytes = 1 << 20

// ErrScenario is in the chain of every error that is the scenario's fault.
var ErrScenario = errors.New("bad scenario")

func badScenario(name string, err error) error {
	return fmt.Errorf("%w %s: %w", ErrScenario, name, err)
}

// A Scenario is a workload, a schedule of faults and what is expected to happen.
type Scenario struct{ spec spec }

// Name returns the name that the scenario gives itself, or else that of its file.
func (s *Scenario) Name() string { return s.spec.Name }

// NeedsConfig reports whether it runs configured servers, and not sample ones.
func (s *Scenario) NeedsConfig() bool { return len(s.spec.Samples) == 0 }

// Load reads a scenario file.
func Load(path string) (*Scenario, error) { return LoadFor(path, "") }

// LoadFor reads a scenario that is about one server, and takes it to be about the server
// of that name. Its tables need not name any. With no name, it is [Load].
func LoadFor(path, server string) (*Scenario, error) {
	text, err := textfile.Read(path, maxScenarioBytes)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrScenario, err)
	}
	return parseFor(path, text, server)
}

//go:embed scenarios/*.toml
var builtin embed.FS

// Builtin returns the scenarios that run on the sample servers.
func Builtin() ([]*Scenario, error) {
	paths, err := fs.Glob(builtin, "scenarios/*.toml")
	if err != nil {
		return nil, err
	}
	all := make([]*Scenario, len(paths))
	for i, path := range paths {
		text, err := builtin.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if all[i], err = parse(path, string(text)); err != nil {
			return nil, err
		}
	}
	return all, nil
}

type spec struct {
	Name     string         `toml:"name"`
	Seed     uint64         `toml:"seed"`
	Duration duration       `toml:"duration"`
	Settle   duration       `toml:"settle"`
	Callers  int            `toml:"callers"`
	Pause    durationOrNone `toml:"pause"`
	KillHost bool           `toml:"kill_host"`

	Policy  policySpec   `toml:"policy"`
	Samples []sampleSpec `toml:"sample"`
	Calls   []callSpec   `toml:"call"`
	Steps   []stepSpec   `toml:"step"`
	Expects []expectSpec `toml:"expect"`
}

type sampleSpec struct {
	Name      string            `toml:"name"`
	Count     int               `toml:"count"`
	Transport string            `toml:"transport"`
	Revision  string            `toml:"revision"`
	Parallel  bool              `toml:"parallel"`
	Timeout   duration          `toml:"timeout"`
	Env       map[string]string `toml:"env"`
}

type callSpec struct {
	Server string         `toml:"server"`
	Tool   string         `toml:"tool"`
	Args   arguments      `toml:"args"`
	Weight *int           `toml:"weight"`
	GiveUp durationOrNone `toml:"give_up"`
	Result *resultSpec    `toml:"result"`
}

type stepSpec struct {
	Server string    `toml:"server"`
	Fault  harms     `toml:"fault"`
	At     *duration `toml:"at"`
	Every  duration  `toml:"every"`
	For    duration  `toml:"for"`
	Until  state     `toml:"until"`
}

type expectSpec struct {
	Server     string               `toml:"server"`
	States     []state              `toml:"states"`
	Never      []state              `toml:"never"`
	Errors     []messages.ErrorKind `toml:"errors"`
	Recovery   duration             `toml:"recovery"`
	MinSuccess *float64             `toml:"min_success"`
	MaxStarts  *int                 `toml:"max_starts"`
	MaxCrashes *int                 `toml:"max_crashes"`
}

func parse(path, text string) (*Scenario, error) { return parseFor(path, text, "") }

func parseFor(path, text, server string) (*Scenario, error) {
	s := spec{
		Name:     strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)),
		Duration: duration(10 * time.Second), Settle: duration(30 * time.Second),
		Callers: 4, Pause: durationOrNone(20 * time.Millisecond),
	}
	meta, err := toml.Decode(text, &s)
	if err == nil {
		err = unknownKeys(meta.Undecoded())
	}
	if err == nil && server != "" {
		err = s.aimAt(server)
	}
	if err == nil {
		err = s.validate()
	}
	if err != nil {
		return nil, badScenario(path, err)
	}
	return &Scenario{s}, nil
}

// unknownKeys explains the first key that nothing reads.
func unknownKeys(undecoded []toml.Key) error {
	for _, key := range undecoded {
		if err := unknownKey(key, 0, reflect.TypeFor[spec]()); err != nil {
			return err
		}
	}
	return nil
}

// unknownKey looks for a key's part at a depth among the fields of a table.
func unknownKey(key toml.Key, depth int, table reflect.Type) error {
	// The decoder misses that tables in a list were read by such a type.
	if depth == len(key) || reflect.PointerTo(table).Implements(reflect.TypeFor[toml.Unmarshaler]()) {
		return nil
	}
	if table.Kind() == reflect.Slice || table.Kind() == reflect.Pointer {
		table = table.Elem()
	}
	var names []string
	if table.Kind() == reflect.Struct {
		for field := range table.Fields() {
			name := field.Tag.Get("toml")
			if names = append(names, name); name == key[depth] {
				return unknownKey(key, depth+1, field.Type)
			}
		}
	}
	return fmt.Errorf("unknown key %q; %s", key[:depth+1].String(), hint(key[depth], names))
}

// hint offers what a wrong word may have meant, or else all the choices.
func hint[S ~string](word S, choices []S) string {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	if near := suggest.Nearest(string(word), names); len(near) > 0 {
		return "did you mean " + strings.Join(near, " or ") + "?"
	}
	if len(names) == 0 {
		return "there are none"
	}
	return "choose from " + strings.Join(names, ", ")
}

// arguments are a JSON object, written as a table or as a string that is sent as it is.
type arguments string

func (a *arguments) UnmarshalTOML(value any) error {
	text, written := value.(string)
	if !written {
		var encoded bytes.Buffer
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(value); err != nil {
			return err
		}
		text = encoded.String()
	}
	if text = strings.TrimSpace(text); !strings.HasPrefix(text, "{") || !json.Valid([]byte(text)) {
		return errors.New("it must be a table, or a string that holds a JSON object")
	}
	*a = arguments(text)
	return nil
}

// A harm is a fault for the front to inject, or else a signal for the process.
type harm struct {
	fault  faults.Fault
	signal signalName
}

type signalName string

const (
	kill   signalName = "kill"
	stop   signalName = "stop"
	resume signalName = "resume"
)

func (h harm) String() string {
	if h.signal != "" {
		return string(h.signal)
	}
	return h.fault.String()
}

// harms are written as one, or as a list to draw from.
type harms []harm

func (hs *harms) UnmarshalTOML(value any) error {
	list, many := value.([]any)
	if !many {
		list = []any{value}
	}
	kinds := append(faults.Kinds(), faults.Kind(kill), faults.Kind(stop), faults.Kind(resume))
	for _, item := range list {
		var h harm
		text, written := item.(string)
		kind, _, _ := strings.Cut(text, ":")
		switch name := signalName(kind); {
		case !written:
			return errors.New(`a fault is a string, such as "crash-during:nth=2"`)
		case !slices.Contains(kinds, faults.Kind(kind)):
			return fmt.Errorf("unknown fault %q; %s", kind, hint(faults.Kind(kind), kinds))
		case name != kill && name != stop && name != resume:
			if err := h.fault.UnmarshalText([]byte(text)); err != nil {
				return err
			}
		case kind != text:
			return fmt.Errorf("%s takes no settings", kind)
		default:
			h.signal = name
		}
		*hs = append(*hs, h)
	}
	return nil
}

// A state is what an event says that a server has become.
type state string

func stateOf(ev messages.Event) state {
	switch ev.Kind {
	case messages.StateChanged:
		return state(ev.State)
	case messages.BreakerMoved:
		return state("breaker " + ev.Breaker)
	default:
		return state(ev.Kind)
	}
}

func (s *state) UnmarshalText(text []byte) error {
	all := []state{
		"idle", "connecting", "ready", "draining", "backoff", "parked", "proven", "suspect", "cleared", "relisted",
		"breaker open", "breaker half-open", "breaker closed",
	}
	if *s = state(text); !slices.Contains(all, *s) {
		return fmt.Errorf("unknown state %q; %s", text, hint(*s, all))
	}
	return nil
}
