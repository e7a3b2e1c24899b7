package exercise

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
)

// A Severity says whether a finding fails the run.
type Severity string

// An Error fails the run unless it is accepted. A Warning is only suspect.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// A Finding is one thing that is wrong with a server.
type Finding struct {
	// ID is a kind and its subject, such as "crash:search". It does not depend on the seed.
	ID       string   `json:"id"`
	Severity Severity `json:"severity"`
	Accepted bool     `json:"accepted,omitempty"`
	Tool     string   `json:"tool,omitempty"`
	Text     string   `json:"text"`
	// Arguments are those of the call that showed it, if one call did.
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Evidence  []string        `json:"evidence,omitempty"`
	// Stderr is the last that a local server had written by then.
	Stderr []string `json:"stderr,omitempty"`
	Advice string   `json:"advice"`
	Repeat string   `json:"repeat"`

	repetition Repetition
}

// A Repetition is the least that shows a finding again. The zero value is the whole run.
type Repetition struct {
	// Strict says that no call is needed.
	Strict bool
	// Tool is the only one that is needed, and Arguments, unless they are empty, its only call.
	Tool      string
	Arguments json.RawMessage
	// Timeout is set if that call gets no answer.
	Timeout time.Duration
}

// Fails reports whether the finding fails the run.
func (f Finding) Fails() bool { return f.Severity == Error && !f.Accepted }

// Details returns all but the first line of the finding, each part with its label.
func (f Finding) Details() (lines [][2]string) {
	add := func(label string, texts ...string) {
		for _, text := range texts {
			lines, label = append(lines, [2]string{label, text}), ""
		}
	}
	if f.Arguments != nil {
		add("arguments", brief(f.Arguments))
	}
	add("evidence", f.Evidence...)
	add("stderr", f.Stderr...)
	add("mend", f.Advice)
	add("repeat", f.Repeat)
	return lines
}

func (f Finding) advise(advice string) Finding {
	f.Advice = advice
	return f
}

const briefLength = 300

// brief shortens what is too long to read.
func brief[T ~string | ~[]byte](text T) string {
	if len(text) <= briefLength {
		return string(text)
	}
	return fmt.Sprintf("%s… (%d bytes)", strings.ToValidUTF8(string(text[:briefLength]), ""), len(text))
}

var (
	word      = lazy.Regexp(`[a-z0-9]+`)
	aboutTool = lazy.Regexp(`\btool "([^"]+)"`)
)

// tolerated makes a finding of a warning of the supervisor. Its text quotes the server, and
// so may vary, but each kind has advice of its own.
func tolerated(text, advice string) Finding {
	id := "fault:" + strings.Join(word().FindAllString(strings.ToLower(advice), 4), "-")
	if match := aboutTool().FindStringSubmatch(text); match != nil {
		id += ":" + match[1]
	}
	return Finding{ID: id, Severity: Error, Text: text, Advice: advice, repetition: Repetition{Strict: true}}
}

// findings keeps the first of each ID, or the first that is an error.
type findings struct {
	redactor *redact.Redactor
	list     []Finding
}

func (fs *findings) add(f Finding) {
	i := slices.IndexFunc(fs.list, func(old Finding) bool { return old.ID == f.ID })
	if i >= 0 && (fs.list[i].Severity == Error || f.Severity == Warning) {
		// A strict check tells of each bad definition in a warning of its own.
		if old := &fs.list[i]; f.repetition.Strict && f.Text != old.Text {
			old.Evidence = append(old.Evidence, f.Text)
		}
		return
	}
	f.Text = fs.redactor.String(f.Text)
	for n, line := range f.Evidence {
		f.Evidence[n] = fs.redactor.String(line)
	}
	if i >= 0 {
		fs.list[i] = f
	} else {
		fs.list = append(fs.list, f)
	}
}

// quote redacts before it shortens, since half a secret would not be recognised later.
func (fs *findings) quote(text string) string {
	return brief(strings.Join(strings.Fields(fs.redactor.String(text)), " "))
}

func (fs *findings) sorted(accepted func(id string) bool) []Finding {
	all := append([]Finding{}, fs.list...)
	for i := range all {
		all[i].Accepted = accepted(all[i].ID)
	}
	rank := func(f Finding) int { return slices.Index([]bool{f.Fails(), !f.Accepted, true}, true) }
	slices.SortStableFunc(all, func(a, b Finding) int { return cmp.Compare(rank(a), rank(b)) })
	return all
}
