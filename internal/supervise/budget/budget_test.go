package budget_test

import (
	"runtime"
	"testing"
	"weak"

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

func TestOthersCannotTakeAClientsFloor(t *testing.T) {
	b := budget.New(256<<10, 256<<10)
	b.NewAccount().Add(256 << 10)
	a := b.NewAccount()
	if !a.TryAdd(1000) || a.Full(nil) || a.TryAdd(1000) {
		t.Error("the floor is not 1 KiB")
	}
}

func TestANamedAccountLastsWhileItIsUsed(t *testing.T) {
	b := budget.New(10, 100)
	a := b.Account("a")
	a.Add(10)
	runtime.GC()
	if !b.Account("a").Full(nil) || b.Account("b").Full(nil) {
		t.Error("the accounts are not those of their names")
	}
	a.Release(10)
	forgotten := weak.Make(a)
	runtime.GC()
	if forgotten.Value() != nil {
		t.Error("an account that nothing uses was kept")
	}
}
