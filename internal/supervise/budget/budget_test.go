package budget_test

import (
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/budget"
)

type counter struct{ told int }

func (c *counter) HasRoom() { c.told++ }

func TestAFullAccountTellsItsWaitersOnce(t *testing.T) {
	a, w := budget.New(10, 100).NewAccount(), new(counter)
	a.Add(15)
	a.Full(w) // A waiter that asks twice is still one.
	if !a.Full(w) || a.TryAdd(1) {
		t.Fatal("15 bytes fit in 10")
	}
	for i, want := range []int{0, 1, 1} {
		a.Release(5)
		if w.told != want {
			t.Errorf("after release %d it was told %d times, want %d", i+1, w.told, want)
		}
	}
}

func TestAFullBudgetHoldsOnlyClientsThatHaveBytesWaiting(t *testing.T) {
	b, w := budget.New(10, 12), new(counter)
	stalled, slow, prompt := b.NewAccount(), b.NewAccount(), b.NewAccount()
	stalled.Add(9)
	slow.Add(3)
	if !slow.Full(w) || prompt.Full(nil) {
		t.Errorf("full: slow %v, prompt %v", slow.Full(nil), prompt.Full(nil))
	}
	stalled.Release(9)
	if w.told != 1 {
		t.Error("room that another client made was not reported")
	}
}
