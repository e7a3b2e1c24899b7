package task_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
)

func TestAPanicBecomesAnErrorWithItsStack(t *testing.T) {
	p, ok := errors.AsType[*task.PanicError](task.Try(func() error { panic("boom") }))
	if !ok || p.Error() != "panic: boom" || !strings.Contains(string(p.Stack), t.Name()) {
		t.Errorf("got %v", p)
	}
}

func TestWaitCoversGoroutinesThatStartMeanwhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var recovered *task.PanicError
		g := task.Group{Panicked: func(p *task.PanicError) { recovered = p }}
		g.Go(func() {
			time.Sleep(time.Second)
			g.Go(func() {
				time.Sleep(time.Second)
				panic("boom")
			})
		})
		soon, cancel := context.WithTimeout(t.Context(), 1500*time.Millisecond)
		defer cancel()
		if g.Wait(soon) {
			t.Error("Wait returned true while a goroutine ran")
		}
		if !g.Wait(t.Context()) || recovered == nil {
			t.Errorf("after Wait, the panic is %v", recovered)
		}
	})
}
