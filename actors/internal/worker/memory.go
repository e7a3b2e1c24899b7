package worker

import (
	"errors"
	"fmt"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
)

// Measure finds the resident size of the worker's processes after a delay, and reports Measured.
func (w *Worker) Measure(delay time.Duration) {
	w.Go(func() {
		if wait.Sleep(w.ctx, delay) {
			w.Supervisor.Send(Measured{w.report(), w.resident()})
		}
	})
}

// resident is zero if the size is not known.
func (w *Worker) resident() int64 {
	child := w.child.Load()
	if child == nil {
		return 0
	}
	bytes, err := child.Resident()
	if errors.Is(err, errors.ErrUnsupported) {
		w.Warnings.Add("max_memory has no effect, since this system does not tell the size of a process", "Limit its memory in another way.")
	}
	return bytes
}

func (w *Worker) checkMemoryAtStart() error {
	policy := &w.Spec.Entry.Policy
	if policy.MaxMemory <= 0 {
		return nil
	}
	if err := CheckMemory(w.resident(), policy); err != nil {
		f := failure.Of(err)
		f.Class, f.Err = failure.Permanent, fmt.Errorf("as soon as it has started, %w", err)
		return &f
	}
	return nil
}

// CheckMemory returns an error if a size is past max_memory.
func CheckMemory(bytes int64, policy *config.Policy) error {
	if policy.MaxMemory <= 0 || bytes <= int64(policy.MaxMemory) {
		return nil
	}
	const mib = 1 << 20
	return &failure.Error{
		Err:  fmt.Errorf("its processes take %.1f MiB, which is past max_memory (%.1f MiB)", float64(bytes)/mib, float64(policy.MaxMemory)/mib),
		Next: "Raise its max_memory.",
	}
}
