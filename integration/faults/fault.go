package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// A Kind is a way to misbehave.
//
// A crash ends a process, closes an in-memory stream, and over HTTP breaks every open request
// and forgets every session. What comes next is a new start. A kind that has no meaning where
// it runs, such as an HTTP status on stdio, does nothing.
type Kind string

// These kinds act once at each start, as soon as [Fault.After] has passed.
const (
	Crash      Kind = "crash"       // writes Text to stderr and exits with Status (1)
	SlowStart  Kind = "slow-start"  // reads nothing for Delay (2s)
	Banner     Kind = "banner"      // writes the line Text to stdout
	IgnoreEOF  Kind = "ignore-eof"  // keeps running when stdin closes
	IgnoreTerm Kind = "ignore-term" // ignores SIGTERM, SIGINT, SIGHUP and SIGPIPE
	Grandchild Kind = "grandchild"  // starts a process that ignores them; see Setsid and HoldStdout
)

// These kinds act on each tools/call, unless [Fault.Method] names something else.
const (
	CrashBefore       Kind = "crash-before"       // crashes before the server sees the message
	CrashDuring       Kind = "crash-during"       // crashes in place of the reply, or after Delay if that is sooner
	CrashAfter        Kind = "crash-after"        // crashes Delay after the reply
	Freeze            Kind = "freeze"             // stops all reading and writing, for Delay or for good
	Latency           Kind = "latency"            // holds the reply for Delay (1s), plus up to Jitter
	Drop              Kind = "drop"               // loses the reply
	Repeat            Kind = "repeat"             // sends the reply Count (1) more times
	Cut               Kind = "cut"                // sends half the reply and hangs up
	Garble            Kind = "garble"             // damages the reply so that it is not JSON
	Refuse            Kind = "refuse"             // answers for the server with the JSON-RPC error Status (-32603) and Text
	NotificationFlood Kind = "notification-flood" // sends Count (1000) notifications named Text (tools/list_changed) before the reply
	Leak              Kind = "leak"               // keeps Count (16 MiB) more bytes in memory, until the process ends
	HTTPStatus        Kind = "http-status"        // answers for the server with Status (503), the body Text, and Delay as Retry-After
	Reset             Kind = "reset"              // resets the HTTP connection before the server sees the message
	ResetAfter        Kind = "reset-after"        // resets the HTTP connection in place of the reply
	ExpireSession     Kind = "expire-session"     // answers this and every later request of the session with Status (404)
)

// These kinds act on every message, unless [Fault.Method] narrows that.
const (
	Mute        Kind = "mute"         // reads the message and discards it
	Flap        Kind = "flap"         // crashes Delay (30ms) after listing its tools, and at any call
	Noise       Kind = "noise"        // writes the line Text before the reply
	StderrFlood Kind = "stderr-flood" // writes Count (1 MiB) bytes to stderr before the reply
)

// These kinds act on tools/list. Each page that they add has one tool, named Text, "page" and a number.
const (
	EndlessPages Kind = "endless-pages" // adds pages for ever, or Count of them
	CursorLoop   Kind = "cursor-loop"   // adds a page whose cursor leads back to itself
)

// A Fault is a kind of misbehaviour and its trigger. It fires when every condition that is set
// holds. [Parse] describes its text form, which is also how it is written in JSON.
type Fault struct {
	Kind Kind

	Method      string        // only messages with this method; "*" is any message or HTTP request
	Tool        string        // only calls of this tool
	Nth         Range         // only these of the messages that match, counted from each start
	Start       Range         // only these starts of the server
	After       time.Duration // only once this long has passed since the start
	Until       time.Duration // only until this long has passed since the start
	Probability float64       // only by this chance; zero means always
	Times       int           // at most this often, over all starts; zero means no limit

	// The kinds say which of these they read, with the defaults in brackets.
	Delay      time.Duration
	Jitter     time.Duration
	Count      int
	Status     int
	Text       string
	Setsid     bool // the grandchild leaves the session and the process group
	HoldStdout bool // the grandchild keeps the server's stdout open
}

// A Range is the numbers from First to Last, counted from 1. A zero Last means no end,
// so the zero Range holds every number.
type Range struct{ First, Last int }

func (r Range) contains(n int) bool { return n >= r.First && (r.Last == 0 || n <= r.Last) }

const anyMethod = "*"

// A behaviour is what a kind does. It has either atStart or onMessage.
type behaviour struct {
	atStart   func(Fault, *incarnation)
	onMessage func(Fault, *exchange)
	method    string // the default of Fault.Method
	needsHTTP bool
}

func behaviours() map[Kind]behaviour {
	return map[Kind]behaviour{
		Crash:      {atStart: crash},
		SlowStart:  {atStart: slowStart},
		Banner:     {atStart: banner},
		IgnoreEOF:  {atStart: ignoreEOF},
		IgnoreTerm: {atStart: ignoreTerm},
		Grandchild: {atStart: grandchild},

		CrashBefore:       {onMessage: crashBefore, method: methodCall},
		CrashDuring:       {onMessage: crashDuring, method: methodCall},
		CrashAfter:        {onMessage: crashAfter, method: methodCall},
		Freeze:            {onMessage: freeze, method: methodCall},
		Latency:           {onMessage: latency, method: methodCall},
		Drop:              {onMessage: drop, method: methodCall},
		Repeat:            {onMessage: repeat, method: methodCall},
		Cut:               {onMessage: cut, method: methodCall},
		Garble:            {onMessage: garble, method: methodCall},
		Refuse:            {onMessage: refuse, method: methodCall},
		NotificationFlood: {onMessage: notificationFlood, method: methodCall},
		Leak:              {onMessage: leak, method: methodCall},
		HTTPStatus:        {onMessage: httpStatus, method: methodCall, needsHTTP: true},
		Reset:             {onMessage: reset, method: methodCall, needsHTTP: true},
		ResetAfter:        {onMessage: resetAfter, method: methodCall, needsHTTP: true},
		ExpireSession:     {onMessage: expireSession, method: methodCall, needsHTTP: true},

		Mute:        {onMessage: mute, method: anyMethod},
		Flap:        {onMessage: flap, method: anyMethod},
		Noise:       {onMessage: noise, method: anyMethod},
		StderrFlood: {onMessage: stderrFlood, method: anyMethod},

		EndlessPages: {onMessage: extraPages, method: methodListTools},
		CursorLoop:   {onMessage: extraPages, method: methodListTools},
	}
}

// Kinds returns every kind, sorted.
func Kinds() []Kind { return slices.Sorted(maps.Keys(behaviours())) }

func (f Fault) validate() error {
	b, known := behaviours()[f.Kind]
	var problem string
	switch {
	case !known:
		var names []string
		for _, kind := range Kinds() {
			names = append(names, string(kind))
		}
		problem = "unknown kind; want one of " + strings.Join(names, ", ")
	case b.atStart != nil && (f.Method != "" || f.Tool != "" || f.Nth != Range{} || f.Until != 0):
		problem = "this kind acts at the start, not on a message, so it takes no method, tool, nth or until"
	case f.Tool != "" && f.Method != "" && f.Method != methodCall && f.Method != anyMethod:
		problem = "tool matches only tools/call"
	case !(f.Probability >= 0 && f.Probability <= 1):
		problem = "p must be between 0 and 1"
	case min(f.After, f.Until, f.Delay, f.Jitter) < 0 || min(f.Times, f.Count) < 0:
		problem = "durations and counts must not be negative"
	case f.Until != 0 && f.Until <= f.After:
		problem = "until must be later than after"
	case !f.Nth.valid() || !f.Start.valid():
		problem = "a range counts from 1 and must not end before it begins"
	case b.needsHTTP && f.Status != 0 && (f.Status < 200 || f.Status > 599):
		problem = "an HTTP status must be from 200 to 599"
	default:
		return nil
	}
	return fmt.Errorf("fault %q: %s", f, problem)
}

func (r Range) valid() bool {
	return r == Range{} || r.First >= 1 && (r.Last == 0 || r.Last >= r.First)
}
