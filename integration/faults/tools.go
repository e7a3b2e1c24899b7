package faults

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A builtin is one of the tools that the package documentation lists.
type builtin struct {
	name     string
	takes    string // the names of its arguments
	run      func(*request, arguments)
	readOnly bool
	verbatim bool // its arguments are not decoded
}

// arguments holds those of every built-in tool.
type arguments struct {
	Name, Text, URI, Level, Result, Region string
	Bytes, Ms, Steps, Code                 int
	Params                                 json.RawMessage
	Force                                  bool
	IgnoreCancel                           bool `json:"ignore_cancel"`
}

const maxBlob = 1 << 30

func builtins() []builtin {
	return []builtin{
		{name: "echo", verbatim: true, run: func(r *request, _ arguments) { r.say(string(r.params.Arguments)) }},
		{name: "params", verbatim: true, run: func(r *request, _ arguments) { r.say(string(r.Params)) }},
		{name: "client", run: func(r *request, _ arguments) { r.say(string(r.params.Meta.Capabilities)) }},
		{name: "pid", run: func(r *request, _ arguments) { r.say(strconv.Itoa(os.Getpid())) }},
		{name: "cwd", run: sayDirectory},
		{name: "env", takes: "name", run: func(r *request, a arguments) { r.say("value=" + os.Getenv(a.Name)) }},
		{name: "header", takes: "name", run: func(r *request, a arguments) { r.say("value=" + r.header.Get(a.Name)) }},
		{name: "region", takes: "region", run: func(r *request, a arguments) { r.say(a.Region) }},
		{name: "counter", run: count},
		{name: "blob", takes: "bytes", run: blob},
		{name: "raw", takes: "result", run: func(r *request, a arguments) { r.finish(resultFrame(r.ID, oneLine(cmp.Or(a.Result, "{}")))) }},
		{name: "link", takes: "uri", run: linkResource},
		{name: "fail", takes: "text", run: failAsTool},
		{name: "error", takes: "code text", run: func(r *request, a arguments) { r.fail(cmp.Or(a.Code, codeInternal), cmp.Or(a.Text, "failed")) }},
		{name: "sleep", takes: "ms steps text ignore_cancel", run: nap},
		{name: "effect", takes: "text ms", run: effect},
		{name: "peek", takes: "text ms", readOnly: true, run: done},
		{name: "die", run: die},
		{name: "wedge", run: wedge},
		{name: "grow", takes: "name", run: grow},
		{name: "touch", takes: "uri", run: touch},
		{name: "log", takes: "level text", run: sendLog},
		{name: "ask", takes: "text params force", run: elicit},
		{name: "sample", takes: "text params force", run: sample},
		{name: "roots", takes: "force", run: listRoots},
	}
}

func (b builtin) definition(prefix string) string {
	var properties []string
	for name := range strings.FieldsSeq(b.takes) {
		schema := `{"type":"string"}`
		switch name {
		case "bytes", "ms", "steps", "code":
			schema = `{"type":"integer"}`
		case "force", "ignore_cancel":
			schema = `{"type":"boolean"}`
		case "params":
			schema = `{"type":"object"}`
		case "region":
			schema = `{"type":"string","x-mcp-header":"Region"}`
		}
		properties = append(properties, quote(name)+":"+schema)
	}
	annotations := ""
	if b.readOnly {
		annotations = `,"annotations":{"readOnlyHint":true}`
	}
	return fmt.Sprintf(`{"name":%s,"description":%s,"inputSchema":{"type":"object","properties":{%s},"additionalProperties":true}%s}`,
		quote(prefix+b.name), quote("Test tool "+prefix+b.name), strings.Join(properties, ","), annotations)
}

func sayCalled(r *request, _ arguments) { r.say("called " + r.params.Name) }

func sayDirectory(r *request, _ arguments) {
	if dir, err := os.Getwd(); err != nil {
		r.fail(codeInternal, err.Error())
	} else {
		r.say(dir)
	}
}

func count(r *request, _ arguments) {
	r.session.mu.Lock()
	r.session.count++
	n := r.session.count
	r.session.mu.Unlock()
	r.say(strconv.Itoa(n))
}

func blob(r *request, a arguments) {
	if a.Bytes < 0 || a.Bytes > maxBlob {
		r.fail(codeInvalidParams, fmt.Sprintf("bytes must be from 0 to %d", maxBlob))
		return
	}
	const words = "lorem ipsum sit "
	r.reply(`"content":[{"type":"text","text":"`, strings.Repeat(words, a.Bytes/len(words)), words[:a.Bytes%len(words)], `"}]`)
}

func failAsTool(r *request, a arguments) {
	r.reply(`"content":[{"type":"text","text":`, quote(cmp.Or(a.Text, "failed")), `}],"isError":true`)
}

func nap(r *request, a arguments) {
	steps := max(a.Steps, 1)
	r.slowly(func(ctx context.Context) {
		if a.IgnoreCancel {
			ctx = r.ctx
		}
		for step := range steps {
			if token := r.params.Meta.ProgressToken; token != nil {
				r.send(notificationFrame("notifications/progress",
					fmt.Sprintf(`{"progressToken":%s,"progress":%d,"total":%d,"message":%s}`, token, step+1, steps+1, quote(cmp.Or(a.Text, "sleeping")))))
			}
			if !sleep(ctx, time.Duration(a.Ms)*time.Millisecond/time.Duration(steps)) {
				return
			}
		}
		r.say(cmp.Or(a.Text, "slept"))
	})
}

func effect(r *request, a arguments) {
	r.session.incarnation.ledger.record(Entry{Event: Effect, Name: "effect", Detail: a.Text})
	done(r, a)
}

func done(r *request, a arguments) {
	if a.Ms <= 0 {
		r.say("done")
		return
	}
	r.slowly(func(ctx context.Context) {
		if sleep(ctx, time.Duration(a.Ms)*time.Millisecond) {
			r.say("done")
		}
	})
}

func die(r *request, a arguments) {
	r.session.incarnation.ledger.record(Entry{Event: Effect, Name: "die", Detail: a.Text})
	r.session.incarnation.crash(Fault{Text: "dying, as asked"})
}

func wedge(r *request, _ arguments) {
	r.session.wedged.Store(true)
	r.session.incarnation.giveUpEventually()
	<-r.ctx.Done()
	r.settle()
}

func grow(r *request, a arguments) {
	r.session.addPlainTool(cmp.Or(a.Name, "grown"))
	r.say("grown")
	r.session.announce(toolsChanged, "", func(i interests) bool { return i.Tools })
}

func sendLog(r *request, a arguments) {
	levels := []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}
	level, lowest := cmp.Or(a.Level, "info"), r.params.Meta.LogLevel
	if lowest != "" && slices.Index(levels, level) >= slices.Index(levels, lowest) {
		r.send(notificationFrame("notifications/message", `{"level":`+quote(level)+`,"data":`+quote(cmp.Or(a.Text, "hello"))+`}`))
	}
	r.say("logged")
}
