package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// heavy is a call of which three fill a client's room for requests.
func heavy(tool, arguments string) string {
	return call(tool, fmt.Sprintf(`{%s"padding":%q}`, arguments, strings.Repeat("x", resultBytes)))
}

// queued returns how many calls the first server has been handed, once all is quiet.
func (r *rig) queued() int {
	time.Sleep(time.Second)
	synctest.Wait()
	s := r.sys.Status()[0]
	return s.Queued + s.InFlight
}

func TestLargeRequestsAreReadAsThereIsRoom(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		r := smallRig(t, server("a", legacy), server("b", legacy))
		p := r.join(k)
		go func() {
			for range 10 {
				p.start("tools/call", heavy("a__sleep", `"ms":5000,`))
			}
		}()
		equal(t, r.queued(), 3)
		other := r.join(kind{"stream", legacy})
		contains(t, other.request("tools/call", heavy("b__echo", "")).Raw, "padding")
		for range 10 {
			equal(t, p.response().Get("result.content.0.text").Str, "slept")
		}
	})
}

func TestAClientWithoutRoomCanCancel(t *testing.T) {
	for _, transport := range []string{"stream", "http"} {
		bubble(t, transport, func(t *testing.T) {
			r := smallRig(t, server("a", legacy))
			p := r.join(kind{transport, legacy})
			var id string
			for range 3 {
				id = p.start("tools/call", heavy("a__sleep", `"ms":50000,`))
				r.queued()
			}
			p.cancel(id)
			equal(t, r.queued(), 2)
			equal(t, p.request("ping", "{}").Get("result").Raw, "{}")
		})
	}
}

func TestAClientWithoutRoomCanAnswer(t *testing.T) {
	for _, k := range []kind{{"stream", legacy}, {"stream", modern}, {"http", legacy}} {
		bubble(t, k.transport+"-"+k.revision, func(t *testing.T) {
			r := smallRig(t, server("a", legacy))
			p, begin := r.join(k), time.Now()
			p.answer = `{"action":"accept","content":{"colour":"` + strings.Repeat("teal", 4000) + `"}}`
			p.start("tools/call", call("a__sleep", `{"ms":3000}`))
			r.queued()
			p.start("tools/call", call("a__ask", "{}"))
			r.queued()
			for range 4 { // The last has no room when the question comes.
				p.start("tools/call", heavy("a__echo", ""))
			}
			var got []string
			for len(got) < 6 {
				if m := p.response(); m.Get("result.resultType").Str == "input_required" {
					p.start("tools/call", p.retry(call("a__ask", "{}"), m))
				} else {
					got = append(got, m.Raw)
				}
			}
			all := strings.Join(got, "")
			contains(t, all, "tealteal")
			equal(t, strings.Count(all, "padding")+strings.Count(all, "this one was not sent"), 4)
			equal(t, time.Since(begin) < 5*time.Second, true)
		})
	}
}

// On HTTP/2, a body that is left unread holds up every other on its connection.
func TestWaitingBodiesDoNotBlockAnHTTP2Connection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := smallRig(t, server("a", legacy))
		transport := r.http.Transport.(*http.Transport)
		transport.Protocols, transport.MaxConnsPerHost = new(http.Protocols), 1
		transport.Protocols.SetUnencryptedHTTP2(true)
		p := r.join(kind{"http", legacy})
		for range 30 {
			p.start("tools/call", heavy("a__sleep", `"ms":2000,`))
			synctest.Wait()
		}
		equal(t, r.queued(), 3)
		begin := time.Now()
		equal(t, p.do(http.MethodPost, ping).status, 200)
		equal(t, time.Since(begin), 0)
		for range 30 {
			equal(t, p.response().Get("result.content.0.text").Str, "slept")
		}
	})
}
