package history

import (
	"fmt"
	"os"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/monitor/calllog"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func line(name string) string {
	return fmt.Sprintf(`{"version":1,"time":"2026-01-02T03:04:05Z","name":%q,"outcome":"ok"}`+"\n", name)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func names(t *testing.T, r *Reader, file string) string {
	t.Helper()
	entries, err := r.Next(file)
	must(t, err)
	var all []string
	for _, e := range entries {
		all = append(all, e.Name)
	}
	return strings.Join(all, " ")
}

func TestAnUnfinishedLineCostsOnlyItself(t *testing.T) {
	torn := line("torn")
	for n := 1; n < len(torn)-1; n++ {
		file, r := File(t.TempDir()), new(Reader)
		must(t, appendLines(file, []byte(line("before")+torn[:n])))
		got := names(t, r, file)
		must(t, appendLines(file, []byte(line("after"))))
		if got += " " + names(t, r, file); got != "before after" || r.Damaged != 1 {
			t.Fatalf("cut at %d: read %q, and %d damaged", n, got, r.Damaged)
		}
	}
}

func TestTheFilesAreBoundedAndPrivate(t *testing.T) {
	dir, r := t.TempDir(), new(Reader)
	padding := strings.Repeat(" ", maxBytes/4)
	for i := range 10 {
		must(t, appendLines(File(dir), []byte(padding+line(fmt.Sprint(i)))))
		if got := names(t, r, File(dir)); got != fmt.Sprint(i) {
			t.Errorf("a follower read %q after %d", got, i)
		}
	}
	if got := names(t, new(Reader), File(dir)); got != "6 7 8 9" {
		t.Errorf("%q are kept", got)
	}
	for _, file := range []string{File(dir), File(dir) + ".1"} {
		info, err := os.Stat(file)
		must(t, err)
		if info.Size() > maxBytes || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("%s has %d bytes and mode %v", file, info.Size(), info.Mode())
		}
	}
}

func TestAServerThatStaysDownIsRecordedOnce(t *testing.T) {
	dir := t.TempDir()
	r := Start(Options{StateDir: func(*config.Config) string { return dir }})
	r.SetProfile("p", &config.Config{})
	fail := func(cause string) {
		for range 3 {
			for _, state := range []messages.State{messages.Backoff, messages.Connecting, messages.Parked} {
				r.Event("p", messages.Event{Kind: messages.StateChanged, Server: "a", State: state, Cause: cause})
			}
		}
	}
	fail("one")
	fail("two")
	r.Event("p", messages.Event{Kind: messages.StateChanged, Server: "a", State: messages.Ready})
	fail("two")
	r.Close()
	entries, err := new(Reader).Next(File(dir))
	must(t, err)
	var got []string
	for _, e := range entries {
		got = append(got, e.Event+" "+e.Cause)
	}
	if want := "restart one, parked one, restart two, parked two, restart two, parked two"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestFilter(t *testing.T) {
	noon := time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)
	entries := []Entry{
		{Line: calllog.Line{Time: noon, Server: "files", Name: "files__read", Tool: "read", ClientName: "Cursor", Outcome: "ok"}},
		{Line: calllog.Line{Time: noon.Add(time.Hour), Server: "db", Name: "query", Token: "ada", Outcome: "timed_out", Cause: "no answer after 5s"}},
		{Line: calllog.Line{Time: noon.Add(2 * time.Hour), Stamp: calllog.Stamp{Via: "run"}, Server: "db", Cause: "exit status 3"}, Event: "restart"},
		{Line: calllog.Line{Time: noon.Add(3 * time.Hour), Stamp: calllog.Stamp{Via: "run"}, Server: "db", Name: "query", Outcome: "input_required"}},
	}
	for _, c := range []struct {
		filter Filter
		want   string
	}{
		{Filter{}, "0123"},
		{Filter{Server: "db"}, "123"},
		{Filter{Server: "d"}, ""},
		{Filter{Client: "cursor"}, "0"},
		{Filter{Client: "ada"}, "1"},
		{Filter{Client: "run"}, "3"},
		{Filter{Tool: "files__"}, "0"},
		{Filter{Failed: true}, "12"},
		{Filter{Since: noon.Add(time.Hour), Until: noon.Add(2 * time.Hour)}, "12"},
		{Filter{Words: []string{"DB", "status"}}, "2"},
	} {
		var got []byte
		for i := range entries {
			if c.filter.Match(&entries[i]) {
				got = fmt.Append(got, i)
			}
		}
		if string(got) != c.want {
			t.Errorf("%+v takes %q, want %q", c.filter, got, c.want)
		}
	}
}

func TestSummarize(t *testing.T) {
	entries := []Entry{{Event: "restart"}, {Line: calllog.Line{Server: "a", Method: "prompts/get", Name: "read", Millis: 7, Outcome: "busy"}}}
	for i := range 200 {
		// One tool has another name on each endpoint.
		l := calllog.Line{Server: "a", Method: "tools/call", Name: []string{"read", "a__read"}[i%2], Tool: "read", Millis: float64(200 - i), ResultBytes: 10, Outcome: "ok"}
		if i < 3 {
			l.Outcome = "tool_error"
		}
		if i == 1 {
			l.Outcome, l.Tool = "unavailable", ""
		}
		entries = append(entries, Entry{Line: l})
	}
	want := []Total{{"a", "tools/call", "read", 200, 3, 100, 198, 2000}, {"a", "prompts/get", "read", 1, 1, 7, 7, 0}}
	if got := Summarize(entries); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(line("a"))
	f.Add(`{"version":2,"time":{}}`)
	f.Fuzz(func(t *testing.T, text string) {
		var r Reader
		if n := len(r.parse(nil, []string{text})) + r.Later + r.Damaged; n != 1 && strings.TrimSpace(text) != "" {
			t.Errorf("%q counts %d times", text, n)
		}
	})
}
