package messages

// A NodeState is how one node of a cluster stands, as another sees it.
type NodeState string

// The states of a node.
const (
	// NodeReady nodes hold a lease, and can be given servers.
	NodeReady NodeState = "ready"
	// NodeJoining is our own state while we hold no lease. We then own nothing.
	NodeJoining NodeState = "joining"
	// NodeLeaving nodes are handing over their servers.
	NodeLeaving NodeState = "leaving"
	// NodeUnreachable nodes are known to etcd, and we have no connection to them.
	NodeUnreachable NodeState = "unreachable"
)

// A Node is one gateway of a cluster. It holds no secrets.
type Node struct {
	Name string `json:"name"`
	// Address is where the other nodes reach it.
	Address string    `json:"address"`
	Labels  []string  `json:"labels,omitempty"`
	Self    bool      `json:"self,omitempty"`
	State   NodeState `json:"state"`
	// Error is why it is joining or unreachable.
	Error string `json:"error,omitempty"`
	// Servers counts those that it owns.
	Servers int `json:"servers"`
	// Differs names the entries that its config and ours disagree on.
	Differs []string `json:"differs,omitempty"`
	// CannotStart says why, for each server that it failed to start or has no command for.
	// It owns one of them only while no other node is likelier to start it.
	CannotStart map[string]string `json:"cannotStart,omitempty"`
}
