package faults_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]faults.Fault{
		"mute":                           {Kind: faults.Mute},
		"drop:nth=2-4, start=3+":         {Kind: faults.Drop, Nth: faults.Range{First: 2, Last: 4}, Start: faults.Range{First: 3}},
		"grandchild:setsid":              {Kind: faults.Grandchild, Setsid: true},
		`crash:text="a, \"b\"",status=3`: {Kind: faults.Crash, Text: `a, "b"`, Status: 3},
		"latency:after=1s,p=0.5":         {Kind: faults.Latency, After: time.Second, Probability: 0.5},
	} {
		equal(t, must(faults.Parse(text)), want)
	}
	for text, want := range map[string]string{
		"":                        "unknown kind",
		"explode":                 "want one of banner, crash,",
		"drop:colour=red":         `unknown key "colour"`,
		"drop:nth=0":              "a range from 1",
		"drop:nth=3-0":            "a range from 1",
		"drop:p=0":                "above 0",
		"drop:p=NaN":              "between 0 and 1",
		"drop:after=-1s":          "negative",
		"drop:after=2s,until=1s":  "later than",
		"drop:tool=a,method=ping": "only tools/call",
		"crash:nth=2":             "acts at the start",
		"http-status:status=42":   "200 to 599",
		`noise:text="open`:        "badly quoted",
	} {
		_, err := faults.Parse(text)
		contains(t, fmt.Sprint(err), want)
	}
}

func TestFaultsInJSON(t *testing.T) {
	var plan faults.Plan
	equal(t, json.Unmarshal([]byte(`{"faults":["mute","repeat:nth=2,p=0.25"]}`), &plan), nil)
	if want := faults.MustParse("mute", "repeat:nth=2,p=0.25"); !slices.Equal(plan.Faults, want) {
		t.Errorf("got %v, want %v", plan.Faults, want)
	}
	contains(t, fmt.Sprint(json.Unmarshal([]byte(`{"faults":["mutt"]}`), &plan)), "unknown kind")
}

func FuzzParse(f *testing.F) {
	for _, kind := range faults.Kinds() {
		f.Add(string(kind))
	}
	f.Add(`crash:start=1-3,text="no database, giving up\n"`)
	f.Add("latency:nth=3+,jitter=1.5s,p=1e-3,method=*")
	f.Fuzz(func(t *testing.T, text string) {
		if fault, err := faults.Parse(text); err == nil {
			equal(t, must(faults.Parse(fault.String())), fault)
		}
	})
}
