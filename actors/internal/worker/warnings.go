package worker

import (
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	// maxWarnings are shown at once.
	maxWarnings = 20
	// maxLogged texts are remembered, so that each restart does not log them again.
	maxLogged = 256
	// remoteWarningTTL is how long a fault of a remote server is shown after it was last
	// seen. Such a server can be mended without its worker ending.
	remoteWarningTTL = time.Hour
)

// A WarningLog writes each warning of one server to the log once, at a bounded rate.
type WarningLog struct {
	log   zerolog.Logger
	limit *rate.Limiter
	hook  func(server, text, advice string)

	mu     sync.Mutex
	logged []string
}

// NewWarningLog returns a WarningLog that writes to log, and tells hook unless that is nil.
func NewWarningLog(log zerolog.Logger, hook func(server, text, advice string)) *WarningLog {
	return &WarningLog{log: log, hook: hook, limit: rate.NewLimiter(rate.Every(10*time.Second), 50)}
}

func (l *WarningLog) write(text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Contains(l.logged, text) && l.limit.Allow() {
		l.logged = append(l.logged[max(len(l.logged)+1-maxLogged, 0):], text)
		l.log.Warn().Msg(text)
	}
}

// Warnings are the faults that we put up with in one worker, or in one listing. They are
// shown until it is replaced. They are safe for concurrent use.
type Warnings struct {
	spec *Spec
	log  *WarningLog

	mu   sync.Mutex
	list []warning
}

type warning struct {
	// topic is empty unless the warning came from Set.
	topic, text, advice string
	seen                time.Time
}

// NewWarnings returns an empty set, whose texts go to log without the secrets of spec.
func NewWarnings(spec *Spec, log *WarningLog) *Warnings { return &Warnings{spec: spec, log: log} }

// Add records a fault, with advice for the server's author.
func (w *Warnings) Add(text, advice string) { w.add(warning{text: text, advice: advice}) }

// Set records why an operation failed, until Clear or the next Set with the same topic.
func (w *Warnings) Set(topic, cause, advice string) {
	w.add(warning{topic: topic, text: topic + ": " + cause, advice: advice})
}

func (w *Warnings) add(next warning) {
	next.text, next.seen = w.spec.Redact(next.text), time.Now()
	w.log.write(next.text)
	if w.log.hook != nil {
		w.log.hook(w.spec.Entry.Name, next.text, next.advice)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	i := slices.IndexFunc(w.list, func(old warning) bool { return old.text == next.text || old.topic != "" && old.topic == next.topic })
	if i >= 0 {
		w.list[i] = next
		return
	}
	w.list = append(w.list[max(len(w.list)+1-maxWarnings, 0):], next)
}

// Clear records that the operation has worked.
func (w *Warnings) Clear(topic string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.list = slices.DeleteFunc(w.list, func(old warning) bool { return old.topic == topic })
}

// Report adds the warnings to a status. w may be nil.
func (w *Warnings) Report(status *messages.Status) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, each := range w.list {
		if each.topic == "" && w.spec.Entry.Kind() != config.Stdio && time.Since(each.seen) > remoteWarningTTL {
			continue
		}
		if status.Advice == nil {
			status.Advice = map[string]string{}
		}
		status.Warnings, status.Advice[each.text] = append(status.Warnings, each.text), each.advice
	}
}
