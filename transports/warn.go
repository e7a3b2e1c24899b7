package transports

import (
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
)

// warnInterval is the least time between two warnings of one kind.
const warnInterval = 10 * time.Minute

// A fault is a kind of misbehaviour that is put up with. Its value tells the server's
// author how to mend it.
type fault string

const (
	faultNoise       fault = advice.Noise
	faultEncoding    fault = "Encode all output as UTF-8, whatever the locale."
	faultMalformed   fault = "Send each message as one valid JSON-RPC object, whose id is a string or a number."
	faultOversize    fault = "Send less at once: paginate lists, and return a resource link in place of a large result."
	faultUnknownID   fault = "Give each reply the id of its request, unchanged, and do not reply to notifications."
	faultNoID        fault = "Give each reply the id of its request, and do not reply to notifications."
	faultAmbiguous   fault = "Put either result or error in a reply, and leave the other key out."
	faultBacklog     fault = "Keep reading input while requests of your own are open."
	faultQuestions   fault = "Wait for the client's answers before asking more."
	faultHandshake   fault = `Declare capabilities in the handshake, such as {"tools":{}}.`
	faultRevision    fault = "Answer initialize with the client's protocolVersion, or with another published revision that has that handshake."
	faultUndelivered fault = "Answer a POST that holds a notification or a response with 202 Accepted."
	faultListen      fault = "Serve subscriptions/listen, or do not declare listChanged."
	faultCursor      fault = "Give each page a new nextCursor, and leave it out of the last."
	faultLongList    fault = "Leave nextCursor out of the last page. If the list really is that long, use larger pages or list less."
	faultDeep        fault = "Flatten the definition; a schema can refer to its parts with $ref."
	faultHeaders     fault = "Put x-mcp-header only on string, integer or boolean properties, each with a valid header name of its own."
)

// warnings passes the faults of one Conn to its Handler.
type warnings struct {
	conn *Conn

	mu         sync.Mutex
	reportedAt map[fault]time.Time
}

// report tells of a fault, with the server's text that shows it, unless its kind was
// reported within warnInterval.
func (w *warnings) report(kind fault, text string, sample []byte) {
	defer w.conn.tasks.Recover()
	w.mu.Lock()
	due := time.Since(w.reportedAt[kind]) >= warnInterval
	if due {
		w.reportedAt[kind] = time.Now()
	}
	w.mu.Unlock()
	if !due {
		return
	}
	if len(sample) > 0 {
		text += ": " + w.conn.quote(sample)
	}
	w.conn.handler.Warn(text, string(kind))
}
