package terminal

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestTableAlignsWideAndHostileText(t *testing.T) {
	var b strings.Builder
	NewOutput(&b).Table([][]Cell{Row(Bold, "a", "b"), Row(Plain, "日本語", "x\ny"), Row(Plain, "\x1b", "")})
	if want := "a       b\n日本語  x y\n\\x1b\n"; b.String() != want {
		t.Errorf("got %q, want %q", &b, want)
	}
}

func TestClip(t *testing.T) {
	for columns, want := range map[int]string{0: "a日本", 5: "a日本", 4: "a日…", 3: "a…", 1: "…"} {
		if got := Clip("a日本", columns); got != want {
			t.Errorf("%d columns: got %q, want %q", columns, got, want)
		}
	}
}

func TestJSONOnATerminalIsPrintableAndStillJSON(t *testing.T) {
	var b strings.Builder
	out := &Output{w: &b, terminal: true}
	if err := out.RawJSON([]byte("\"é\u009b\u202e\U000e0041\"")); err != nil {
		t.Fatal(err)
	}
	if want := `"é\u009b\u202e\udb40\udc41"` + "\n"; b.String() != want {
		t.Errorf("got %q, want %q", &b, want)
	}
}

func TestAWriteReplacesTheStatus(t *testing.T) {
	var b strings.Builder
	out := &Output{w: &b, escapes: true}
	out.Status("wait")
	out.Printf("done")
	out.Status("")
	if want := eraseLine + out.Paint(Faint, "wait") + eraseLine + "done"; b.String() != want {
		t.Errorf("got %q, want %q", &b, want)
	}
}

func TestAnAbandonedQuestionLosesNoInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		p := NewPrompter(r, NewOutput(io.Discard))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := p.Ask(ctx, ""); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v", err)
		}
		_, _ = io.WriteString(w, "yes\r\n")
		if line, err := p.Ask(t.Context(), ""); line != "yes" || err != nil {
			t.Errorf("got %q, %v", line, err)
		}
	})
}
