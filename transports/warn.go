package transports

import (
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
)

// warnInterval is the least time between two warnings of one kind.
const warnInterval = 10 * time.Minute

// A fault is a kind of misbehaviour that is put up with.
type fault uint8

const (
	faultNoise fault = iota
	faultEncoding
	faultMalformed
	faultOversize
	faultStray
	faultAnonymous
	faultAmbiguous
	faultBacklog
	faultQuestions
	faultHandshake
	faultRevision
	faultUndelivered
	faultListen
	faultCursor
	faultLongList
	faultDeep
	faultHeaders
	faultKinds
)

// advice tells the server's author how to mend a fault.
func (f fault) advice() string {
	return [faultKinds]string{
		faultNoise:       advice.Noise,
		faultEncoding:    "Encode all output as UTF-8, whatever the locale.",
		faultMalformed:   "Send each message as one valid JSON-RPC object, whose id is a string or a number.",
		faultOversize:    "Send less at once: paginate lists, and return a resource link in place of a large result.",
		faultStray:       "Give each reply the id of its request, unchanged, and do not reply to notifications.",
		faultAnonymous:   "Give each reply the id of its request, and do not reply to notifications.",
		faultAmbiguous:   "Put either result or error in a reply, and leave the other key out.",
		faultBacklog:     "Keep reading input while requests of your own are open.",
		faultQuestions:   "Wait for the client's answers before asking more.",
		faultHandshake:   `Declare capabilities in the handshake, such as {"tools":{}}.`,
		faultRevision:    "Answer initialize with the client's protocolVersion, or with another published revision that has that handshake.",
		faultUndelivered: "Answer a POST that holds a notification or a response with 202 Accepted.",
		faultListen:      "Serve subscriptions/listen, or do not declare listChanged.",
		faultCursor:      "Give each page a new nextCursor, and leave it out of the last.",
		faultLongList:    "Leave nextCursor out of the last page. If the list really is that long, use larger pages or list less.",
		faultDeep:        "Flatten the definition; a schema can refer to its parts with $ref.",
		faultHeaders:     "Put x-mcp-header only on string, integer or boolean properties, each with a valid header name of its own.",
	}[f]
}

// warn reports a fault, with the server's text that shows it, unless its kind was
// reported within warnInterval.
func (c *Conn) warn(kind fault, text string, sample []byte) {
	defer c.recoverPanic()
	c.mu.Lock()
	due := c.warned[kind].IsZero() || time.Since(c.warned[kind]) >= warnInterval
	if due {
		c.warned[kind] = time.Now()
	}
	c.mu.Unlock()
	if !due {
		return
	}
	if len(sample) > 0 {
		text += ": " + c.quote(sample)
	}
	c.handler.Warn(text, kind.advice())
}
