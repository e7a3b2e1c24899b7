package remote

import (
	"reflect"
	"testing"
)

func TestRawMembersKeepTheirBytes(t *testing.T) {
	sent := request{Profile: "p", Name: "a\nb", Arguments: []byte("{\"b\": 1e400,\n\"a\":\"<\\u00e9>\"}"), Approved: []byte{0, 255}}
	line, err := encode(&sent)
	if err != nil {
		t.Fatal(err)
	}
	var got request
	sent.Arguments = []byte(`{"b": 1e400, "a":"<\u00e9>"}`)
	if err := decode(line, &got); err != nil || !reflect.DeepEqual(got, sent) {
		t.Errorf("got %+v, %v", got, err)
	}
	if decode([]byte(`{} {}`), &got) == nil {
		t.Error("two values were taken for one")
	}
}
