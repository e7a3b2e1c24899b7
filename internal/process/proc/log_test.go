//go:build unix

package proc

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// recorded returns the tail of a log that was given chunks.
func recorded(secret string, chunks ...string) []string {
	log := NewLog("", 0, strings.NewReplacer(secret, "***").Replace)
	r := newRecorder(log, nil)
	for _, chunk := range chunks {
		r.record([]byte(chunk))
	}
	r.flush()
	return log.Tail(tailLines + 1)
}

func TestLogFileIsPrivateRedactedAndHasBanners(t *testing.T) {
	path := filepath.Join(t.TempDir(), "logs", "server.log")
	log := NewLog(path, 1<<20, strings.NewReplacer("hunter2", "***").Replace)
	run := func() {
		closeChild(t, start(t, shell("echo key hunter2 >&2"), Options{Stderr: log, StdinGrace: forever}))
	}
	run()
	run()
	log.Close()
	run()
	want := regexp.MustCompile(`^(===== \d{4}-\S+ started sh, pid \d+ =====\nkey \*\*\*\n){2}$`)
	if got := readFile(t, path); !want.MatchString(got) {
		t.Errorf("the file holds %q", got)
	}
	for _, name := range []string{path, filepath.Dir(path)} {
		if info, err := os.Stat(name); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not private: %v", name, err)
		}
	}
}

func TestUnwritableLogWarnsOnceAndKeepsTheTail(t *testing.T) {
	var warned warnings
	log := NewLog(t.TempDir(), 0, nil)
	closeChild(t, start(t, shell("echo hello >&2"), Options{Stderr: log, Warn: warned.add, StdinGrace: forever}))
	if strings.Count(warned.String(), "cannot be written") != 1 || !slices.Equal(log.Tail(5), []string{"hello"}) {
		t.Errorf("warned %q, and the tail is %q", &warned, log.Tail(5))
	}
}

func TestStderrIsDrainedThroughPanics(t *testing.T) {
	log := NewLog(t.TempDir(), 0, func(line string) string {
		if line == "bad" {
			panic("oops")
		}
		return line
	})
	warn := func(_, _ string) { panic("oops") } // called since the log cannot be written
	closeChild(t, start(t, shell("echo bad >&2; echo good >&2"), Options{Stderr: log, Warn: warn, StdinGrace: forever}))
	if got := log.Tail(5); len(got) != 2 || !strings.Contains(got[0], "not logged") || got[1] != "good" {
		t.Errorf("the tail is %q", got)
	}
}

func TestWritersShareOneRotation(t *testing.T) {
	const writers, each, lineBytes = 4, 150, 10
	path := filepath.Join(t.TempDir(), "server.log")
	var wg sync.WaitGroup
	for w := range writers {
		wg.Go(func() {
			log := NewLog(path, writers*each*lineBytes*2/3, nil)
			for i := range each {
				if err := log.write([]string{fmt.Sprintf("%d:%07d", w, i)}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	lines := strings.Fields(readFile(t, path+".1") + readFile(t, path))
	slices.Sort(lines)
	if n := len(slices.Compact(lines)); n != writers*each {
		t.Errorf("%d of %d lines are left", n, writers*each)
	}
}

func TestLines(t *testing.T) {
	const secret = "hunter2hunter2"
	pad := strings.Repeat("x", maxLineBytes-5)
	long := strings.Repeat("s", 1000)
	for name, tc := range map[string]struct{ got, want []string }{
		"split across reads":  {recorded(secret, "a hun", "ter2hunter2\r\n\nb"), []string{"a ***", "b"}},
		"colour in a secret":  {recorded(secret, "hunter2\x1b[1;31mhunter2\x1b[0m"), []string{"***"}},
		"terminal controls":   {recorded(secret, "a\x1b[2Jb\xff"), []string{`a\x1b[2Jb\xff`}},
		"secret at the cut":   {recorded(secret, pad+secret+pad), []string{pad + "***xx…"}},
		"secret at a raw cut": {recorded(long, strings.Repeat(long, 9)), []string{strings.Repeat("***", 8) + "…"}},
	} {
		if !slices.Equal(tc.got, tc.want) {
			t.Errorf("%s: got %q, want %q", name, tc.got, tc.want)
		}
	}
	if got := recorded(secret, strings.Repeat("old\n", 1000), "new\n"); len(got) != tailLines || got[tailLines-1] != "new" {
		t.Errorf("the tail has %d lines", len(got))
	}
}

func TestAFloodIsSampled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		redacted := 0
		log := NewLog("", 0, func(line string) string { redacted += len(line); return line })
		r := newRecorder(log, nil)
		chunk := []byte(strings.Repeat(strings.Repeat("x", 1023)+"\n", 64))
		for range 200 {
			r.record(chunk)
		}
		r.record([]byte("latest\n"))
		time.Sleep(floodInterval)
		synctest.Wait()
		tail := log.Tail(tailLines)
		if tail[len(tail)-1] != "latest" || !strings.Contains(strings.Join(tail, "\n"), "bytes were not logged") {
			t.Errorf("the tail lacks the latest line, or the note of what was skipped")
		}
		if redacted > burstBytes+floodBytes {
			t.Errorf("%d bytes were redacted", redacted)
		}
		r.record([]byte("calm\n"))
		if got := log.Tail(1)[0]; got != "calm" {
			t.Errorf("after the flood, the last line is %.20q", got)
		}
	})
}

func FuzzRecorder(f *testing.F) {
	f.Add("one\r\ntwo secret\n\x1b[0m", uint16(11))
	f.Add(strings.Repeat("é", maxRawBytes), uint16(3))
	f.Fuzz(func(t *testing.T, text string, at uint16) {
		cut := min(int(at), len(text))
		whole, split := recorded("secret", text), recorded("secret", text[:cut], text[cut:])
		if !slices.Equal(whole, split) {
			t.Errorf("in one piece %q, in two %q", whole, split)
		}
		for _, line := range whole {
			if len(line) > maxLineBytes+len("…") || !utf8.ValidString(line) || strings.ContainsAny(line, "\x1b\r\n") {
				t.Errorf("kept %q", line)
			}
		}
	})
}

func BenchmarkFlood(b *testing.B) {
	r := newRecorder(NewLog(filepath.Join(b.TempDir(), "log"), 5<<20, redact.New([]string{"hunter2"}).String), nil)
	defer r.flush()
	chunk := bytes.Repeat([]byte(strings.Repeat("x", 63)+"\n"), 1024)
	b.SetBytes(int64(len(chunk)))
	for b.Loop() {
		r.record(chunk)
	}
}
