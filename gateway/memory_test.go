package gateway_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	tree "github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/jsontest"
)

const (
	clientBytes = 256 << 10
	totalBytes  = 512 << 10
	resultBytes = 50 << 10
	// oneMessage is a result with what surrounds it.
	oneMessage = resultBytes + 2<<10
)

func smallRig(t *testing.T, backends ...backend) *rig {
	limits := config.Gateway{MaxClientBytes: clientBytes, MaxTotalBytes: totalBytes}
	r := setup{config: config.Config{Gateway: limits}}.start(t, backends...)
	tree.TreeOf(r.sys).Budget().Dir = t.TempDir()
	return r
}

func parallel() backend {
	b := server("a", legacy, "latency:delay=10ms")
	b.Parallel = true
	return b
}

// used returns what the budget counts, a second from now.
func (r *rig) used() (memory, onDisk int) {
	time.Sleep(time.Second)
	synctest.Wait()
	return tree.TreeOf(r.sys).Budget().Used()
}

func (r *rig) expectMemory(most int) {
	r.t.Helper()
	if memory, _ := r.used(); memory == 0 || memory > most {
		r.t.Errorf("%d bytes wait in memory, want up to %d", memory, most)
	}
}

func (r *rig) expectNothingHeld() {
	r.t.Helper()
	equal(r.t, fmt.Sprint(r.used()), "0 0")
	files, _ := os.ReadDir(tree.TreeOf(r.sys).Budget().Dir)
	equal(r.t, len(files), 0)
}

// withoutFiles makes every temporary file fail.
func (r *rig) withoutFiles() *rig {
	b := tree.TreeOf(r.sys).Budget()
	b.Dir = filepath.Join(b.Dir, "file")
	if err := os.WriteFile(b.Dir, nil, 0o600); err != nil {
		r.t.Fatal(err)
	}
	return r
}

func blob(server string) string {
	return call(server+"__blob", fmt.Sprintf(`{"bytes":%d}`, resultBytes))
}

func (p *peer) startBlobs(n int) {
	for range n {
		p.start("tools/call", blob("a"))
	}
}

func isBlob(m jsontest.Value) bool { return len(m.Get("result.content.0.text").Str) == resultBytes }

func (p *peer) expectBlobs(n int) {
	p.t.Helper()
	ids := map[string]bool{}
	for range n {
		m := p.response()
		if !isBlob(m) {
			p.t.Fatalf("got %.300s", m.Raw)
		}
		ids[m.Get("id").Raw] = true
	}
	equal(p.t, len(ids), n)
}

func TestAStalledClientsCallsWait(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		r := smallRig(t, server("a", legacy, "latency:delay=10ms"))
		p, other := r.connect(peer{kind: k, name: "stalled"}), r.join(k)
		resume := p.stall()
		p.startBlobs(30)
		r.expectMemory(clientBytes + oneMessage)
		if sent := r.count("a", faults.Called); sent > clientBytes/resultBytes+3 {
			t.Errorf("%d calls were sent", sent)
		}
		equal(t, other.call("a__echo", "{}"), "{}")
		resume()
		p.expectBlobs(30)
		r.expectNothingHeld()
	})
}

func TestResultsThatWereInFlightWaitInFiles(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		r := smallRig(t, parallel())
		p := r.join(k)
		resume := p.stall()
		p.startBlobs(40)
		r.expectMemory(clientBytes + oneMessage)
		resume()
		p.expectBlobs(40)
		r.expectNothingHeld()
	})
}

func TestManyStalledClientsShareOneBudget(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		r := smallRig(t, parallel())
		for i := range 20 {
			p := r.connect(peer{kind: k, name: fmt.Sprint(i)})
			p.stall()
			p.startBlobs(2)
		}
		r.expectMemory(totalBytes + oneMessage)
		prompt, begin := r.join(k), time.Now()
		prompt.startBlobs(3)
		prompt.expectBlobs(3)
		equal(t, time.Since(begin) < time.Second, true)
		time.Sleep(2 * time.Minute)
		r.expectNothingHeld()
	})
}

// Progress that cannot be written must not keep a call from taking its result.
func TestResultsBehindProgressAreBoundedToo(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		r := smallRig(t, parallel())
		params := `{"name":"a__sleep","arguments":{"ms":100,"text":"` + strings.Repeat("x", resultBytes) + `"},"_meta":{"progressToken":1}}`
		resume := map[*peer]func(){}
		for i := range 20 {
			p := r.connect(peer{kind: k, name: fmt.Sprint(i)})
			resume[p] = p.stall()
			p.start("tools/call", params)
		}
		r.expectMemory(totalBytes + oneMessage)
		for p := range resume {
			resume[p]()
			p.expectBlobs(1)
		}
		r.expectNothingHeld()
	})
}

func TestProgressIsDroppedOnlyPastTheBudget(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		r := smallRig(t, server("a", legacy))
		p, text := r.join(k), strings.Repeat("x", 10<<10)
		delivered := func(steps int) int {
			resume := p.stall()
			p.start("tools/call", fmt.Sprintf(`{"name":"a__sleep","arguments":{"ms":500,"steps":%d,"text":%q},"_meta":{"progressToken":1}}`, steps, text))
			r.expectMemory(clientBytes + oneMessage)
			resume()
			equal(t, p.response().Get("result.content.0.text").Str, text)
			return len(p.news("notifications/progress"))
		}
		equal(t, delivered(20), 20)
		if got := delivered(100); got < 20 || got > 30 {
			t.Errorf("%d notifications came, of which about 25 fit", got)
		}
		r.expectNothingHeld()
	})
}

func TestWithoutFilesOnlyAStalledClientLosesResults(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		late := server("late", legacy, "latency:delay=3s")
		late.Parallel = true
		r := smallRig(t, parallel(), late).withoutFiles()
		p := r.join(k)
		p.call("late__echo", "{}")
		p.pace.delay.Store(int64(time.Millisecond))
		p.startBlobs(20)
		p.expectBlobs(20)

		resume := p.stall()
		id := p.start("tools/call", blob("late"))
		time.Sleep(time.Second / 2)
		p.startBlobs(8)
		time.Sleep(3 * time.Second)
		resume()
		var lost []string
		for range 9 {
			if m := p.response(); !isBlob(m) {
				lost = append(lost, m.Raw)
			}
		}
		equal(t, len(lost), 1)
		contains(t, fmt.Sprint(lost), `"id":`+id+`,`, "ran, and its result was dropped", "stopped reading", syscall.ENOTDIR.Error())
		r.expectNothingHeld()
	})
}

func (p *peer) startBatch(params ...string) {
	for i := range params {
		params[i] = p.encode(fmt.Sprint(i), "tools/call", params[i])
	}
	p.send("[" + strings.Join(params, ",") + "]")
}

func TestABatchMayBeLargerThanTheBudget(t *testing.T) {
	for _, transport := range []string{"stream", "http"} {
		for _, files := range []bool{true, false} {
			bubble(t, fmt.Sprint(transport, " files=", files), func(t *testing.T) {
				r := smallRig(t, server("a", legacy))
				if !files {
					r.withoutFiles()
				}
				var calls []string
				for range 20 {
					calls = append(calls, blob("a"))
				}
				p := r.join(kind{transport, legacy})
				p.startBatch(append(calls, call("a__sleep", `{"ms":5000}`))...)
				r.expectMemory(clientBytes + oneMessage)
				reply, whole := p.response(), 0
				for i := range 21 {
					if isBlob(reply.Get(fmt.Sprint(i))) {
						whole++
					}
				}
				equal(t, whole+strings.Count(reply.Raw, "its result was dropped"), 20)
				equal(t, whole == 20, files)
				r.expectNothingHeld()
			})
		}
	}
}

func TestABatchThatIsAllInAFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := smallRig(t, server("a", legacy))
		tree.TreeOf(r.sys).Budget().NewAccount().Add(totalBytes)
		p := r.join(kind{"http", legacy})
		p.startBatch(blob("a"), blob("a"))
		reply := p.response()
		equal(t, isBlob(reply.Get("0")) && isBlob(reply.Get("1")), true)
	})
}

func TestAClientThatPilesUpOurOwnRepliesIsNotRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		p := r.join(kind{"stream", legacy})
		resume, sent := p.stall(), make(chan struct{}, 12)
		go func() {
			for range cap(sent) {
				p.send(p.encode(`"`+strings.Repeat("x", 1<<20)+`"`, "ping", "{}"))
				sent <- struct{}{}
			}
		}()
		r.expectMemory(6 << 20)
		equal(t, len(sent), 5)
		resume()
		for range cap(sent) {
			equal(t, p.response().Get("result").Raw, "{}")
		}
	})
}

func TestACallThatAskedGetsItsResultBackFromAFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := server("a", legacy)
		b.Untrusted = true
		r := smallRig(t, b)
		others := tree.TreeOf(r.sys).Budget().NewAccount()
		others.Add(totalBytes)
		equal(t, isBlob(r.join(kind{"http", modern}).request("tools/call", blob("a"))), true)
		others.Release(totalBytes)
		r.expectNothingHeld()
	})
}

func TestTheClientWithMostSuspendedCallsGivesWay(t *testing.T) {
	for name, c := range map[string]struct {
		limits  config.Gateway
		padding int
	}{"count": {config.Gateway{MaxSessions: 4}, 0}, "bytes": {config.Gateway{MaxTotalBytes: 100_000}, 12_000}} {
		bubble(t, name, func(t *testing.T) {
			b := server("a", legacy)
			b.Untrusted = true
			r := setup{config: config.Config{Gateway: c.limits}}.start(t, b)
			k, params := kind{"http", modern}, call("a__effect", `{"text":"`+strings.Repeat("x", c.padding)+`"}`)
			early, hog, late := r.connect(peer{kind: k, name: "early"}), r.connect(peer{kind: k, name: "hog"}), r.connect(peer{kind: k, name: "late"})
			first, oldest := early.once("tools/call", params), hog.once("tools/call", params)
			for range 10 {
				hog.once("tools/call", params)
			}
			newest, last := hog.once("tools/call", params), late.once("tools/call", params)
			contains(t, hog.once("tools/call", hog.retry(params, oldest)).Raw, "given way")
			for p, asked := range map[*peer]jsontest.Value{early: first, hog: newest, late: last} {
				p.once("tools/call", p.retry(params, asked))
			}
			equal(t, r.count("a", faults.Effect), 3)
		})
	}
}

func TestASessionsEndFreesWhatWaitedForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := smallRig(t, server("a", legacy))
		p := r.join(kind{"http", legacy})
		p.session = p.do(http.MethodPost, initialize).header.Get("Mcp-Session-Id") // one with no GET stream
		p.listen("faults://note")
		p.call("a__touch", "{}")
		r.expectMemory(1 << 10)
		p.do(http.MethodDelete, "")
		r.expectNothingHeld()
	})
}
