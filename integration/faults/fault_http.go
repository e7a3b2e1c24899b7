package faults

import (
	"cmp"
	"math"
	"net/http"
	"strconv"
)

func httpStatus(f Fault, x *exchange) {
	x.deliver = func() {
		if f.Delay > 0 {
			x.http.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(f.Delay.Seconds()))))
		}
		status := cmp.Or(f.Status, http.StatusServiceUnavailable)
		http.Error(x.http, cmp.Or(f.Text, http.StatusText(status)), status)
	}
}

func reset(_ Fault, x *exchange) { x.deliver = x.http.hangUp }

func resetAfter(_ Fault, x *exchange) {
	x.reply = func([]byte) { x.sendPart(nil) }
}

func expireSession(f Fault, x *exchange) {
	if x.http.session == "" {
		return
	}
	x.deliver = func() {
		why := expiry{status: cmp.Or(f.Status, http.StatusNotFound), text: cmp.Or(f.Text, unknownSession)}
		x.http.front.expire(x.http.session, why)
		http.Error(x.http, why.text, why.status)
	}
}
