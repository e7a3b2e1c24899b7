package cluster

import (
	"reflect"
	"testing"

	"go.etcd.io/etcd/api/v3/mvccpb"
)

// Nodes of several releases share these keys during a rolling upgrade.
func TestSavedKeysAreReadAndLaterOnesPassedOver(t *testing.T) {
	s, v := &store{prefix: "/hermes-mcp/default/"}, &view{nodes: map[string]record{}, claims: map[string]claimRecord{}}
	for key, value := range map[string]string{
		"/hermes-mcp/default/nodes/a":       `{"address":"10.0.0.1:7946","labels":["nfs"],"servers":["files"],"leaving":true}`,
		"/hermes-mcp/default/owners/files":  "a",
		"/hermes-mcp/default/nodes/b":       `{"address":"10.0.0.2:7946","unfit":{"files":1,"git":2,"time":3},"inventedLater":1}`,
		"/hermes-mcp/default/nodes/c":       `{"address":{"invented":"later"}}`,
		"/hermes-mcp/default/invented/soon": "a",
	} {
		s.apply(v, &mvccpb.KeyValue{Key: []byte(key), Value: []byte(value)}, false)
	}
	want := &view{claims: map[string]claimRecord{"files": {node: "a"}}, nodes: map[string]record{
		"a": {Address: "10.0.0.1:7946", Labels: []string{"nfs"}, Servers: []string{"files"}, Leaving: true},
		"b": {Address: "10.0.0.2:7946", Unfit: map[string]fitness{"files": retryable, "git": failed, "time": lacking}},
	}}
	if !reflect.DeepEqual(v, want) {
		t.Errorf("got %+v, want %+v", v, want)
	}
}
