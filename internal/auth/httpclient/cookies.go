package httpclient

import (
	"net/http"
	"net/http/cookiejar"
	"slices"
	"sync"
	"time"
)

// maxCookieBytes keeps the Cookie header under the 8 KiB at which servers refuse a
// request, even for one that keeps setting cookies under new names.
const maxCookieBytes = 6 << 10

// cookies are those of one session, by which a load balancer keeps it on one node.
type cookies struct {
	jar *cookiejar.Jar

	mu    sync.Mutex
	sizes map[cookieID]int
	bytes int
}

type cookieID struct{ host, domain, path, name string }

// withCookies sends back the cookies that answers set, after any that a request has.
func withCookies(next http.RoundTripper) http.RoundTripper {
	jar, _ := cookiejar.New(nil) // It never fails.
	c := &cookies{jar: jar, sizes: map[cookieID]int{}}
	return Func(func(req *http.Request) (*http.Response, error) {
		if kept := jar.Cookies(req.URL); len(kept) > 0 {
			own := req.Cookies()
			req = req.Clone(req.Context())
			for _, cookie := range kept {
				if !slices.ContainsFunc(own, func(o *http.Cookie) bool { return o.Name == cookie.Name }) {
					req.AddCookie(cookie)
				}
			}
		}
		resp, err := next.RoundTrip(req)
		if err == nil && resp.Header["Set-Cookie"] != nil {
			c.keep(req, resp.Cookies())
		}
		return resp, err
	})
}

func (c *cookies) keep(req *http.Request, set []*http.Cookie) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.jar.SetCookies(req.URL, slices.DeleteFunc(set, func(cookie *http.Cookie) bool {
		id := cookieID{req.URL.Host, cookie.Domain, cookie.Path, cookie.Name}
		if cookie.MaxAge < 0 || cookie.MaxAge == 0 && !cookie.Expires.IsZero() && cookie.Expires.Before(time.Now()) {
			c.bytes -= c.sizes[id]
			delete(c.sizes, id)
			return false
		}
		size := len(cookie.Name) + len(cookie.Value) + len(cookie.Path) + len("=; ")
		total := c.bytes - c.sizes[id] + size
		if total > maxCookieBytes {
			return true
		}
		c.sizes[id], c.bytes = size, total
		return false
	}))
}
