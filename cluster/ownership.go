package cluster

// A phase is how far this node has come with one server.
type phase uint8

const (
	// absent servers have no process here.
	absent phase = iota
	running
	// stopping servers take no new calls, and may still have processes.
	stopping
	// releasing servers are gone, and their claim is being deleted. A delete that
	// timed out may yet land, so nothing starts until one is confirmed.
	releasing
)

// A holder is whose claim on a server etcd has.
type holder uint8

const (
	nobody holder = iota
	us
	another
)

// An action is what a node does next about one server.
type action uint8

const (
	stay action = iota
	// claim asks etcd for the server, and starts it if etcd agrees.
	claim
	// drain stops the server once its running calls have finished.
	drain
	// kill stops it now.
	kill
	// release deletes our claim.
	release
)

// decide is the whole of the ownership protocol, for as long as the lease holds.
// A process exists only between a confirmed claim and its release.
func decide(p phase, h holder, wanted bool) action {
	switch p {
	case absent:
		switch {
		case wanted && h != another:
			return claim
		case h == us:
			return release
		}
	case running, stopping:
		switch {
		case h != us:
			return kill
		case p == running && !wanted:
			return drain
		}
	case releasing:
		return release
	}
	return stay
}
