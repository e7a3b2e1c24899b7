package dotenv

import (
	"slices"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]Variable{
		"A=1":                       {Name: "A", Value: "1"},
		"# c\n\n  export A = b c ":  {Name: "A", Value: "b c"},
		"export=1":                  {Name: "export", Value: "1"},
		"A=":                        {Name: "A"},
		"A= # nothing":              {Name: "A"},
		"A=#1":                      {Name: "A", Value: "#1"},
		"A=a#b # c # d":             {Name: "A", Value: "a#b"},
		`A=pa$$W0RD$X\$(y)=='"`:     {Name: "A", Value: `pa$$W0RD$X\$(y)=='"`},
		`A="x\n\"y\" \d # z\\" # c`: {Name: "A", Value: "x\n\"y\" \\d # z\\"},
		`A='${B}\n\''`:              {Name: "A", Value: `${B}\n'`, Literal: true},
		"A=\"one\nB=two\"\n":        {Name: "A", Value: "one\nB=two"},
	} {
		if got, skipped := Parse(text); !slices.Equal(got, []Variable{want}) || skipped != nil {
			t.Errorf("Parse(%q) = %+v, %v; want %+v", text, got, skipped, want)
		}
	}
}

func TestABadLineCostsOnlyItself(t *testing.T) {
	vars, skipped := Parse("A=\"1\n2\"\nhunter2\nB=\"hunter2\nC=\"3\"\nD='hunter2\nE=5")
	want := []Variable{{Name: "A", Value: "1\n2"}, {Name: "C", Value: "3"}, {Name: "E", Value: "5"}}
	if !slices.Equal(vars, want) {
		t.Errorf("got %+v", vars)
	}
	var lines []int
	for _, fault := range skipped {
		lines = append(lines, fault.Line)
		if strings.Contains(fault.Reason, "hunter2") {
			t.Errorf("%v quotes the value", &fault)
		}
	}
	if !slices.Equal(lines, []int{3, 4, 6}) {
		t.Errorf("skipped lines %v", lines)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"A=1\nB='2'", "export A=\"\\\"\n\" #", "=\n'", "A=\"x\\"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		vars, skipped := Parse(text)
		if lines := strings.Count(text, "\n") + 1; len(vars)+len(skipped) > lines {
			t.Errorf("%d variables and %d faults from %d lines", len(vars), len(skipped), lines)
		}
	})
}
