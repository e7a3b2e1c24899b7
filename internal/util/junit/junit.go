// Package junit writes test results in the XML that CI systems show.
package junit

import (
	"encoding/xml"
	"io"
	"strconv"
	"time"
)

// A Suite is the cases of one seeded run.
type Suite struct {
	Name    string
	Seed    uint64
	Elapsed time.Duration
	Cases   []Case
	// Warnings is text that belongs to no case.
	Warnings string
}

// A Case has passed, unless it has a Failure or is Skipped.
type Case struct {
	Name    string `xml:"name,attr"`
	Class   string `xml:"classname,attr"`
	Failure *Note  `xml:"failure"`
	Skipped *Note  `xml:"skipped"`
	Output  string `xml:"system-out,omitempty"`
}

// A Note is one line, and the whole of what there is to say.
type Note struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

type (
	document struct {
		XMLName xml.Name       `xml:"testsuites"`
		Suites  []countedSuite `xml:"testsuite"`
	}
	countedSuite struct {
		Name     string   `xml:"name,attr"`
		Tests    int      `xml:"tests,attr"`
		Failures int      `xml:"failures,attr"`
		Skipped  int      `xml:"skipped,attr"`
		Seconds  string   `xml:"time,attr"`
		Seed     property `xml:"properties>property"`
		Cases    []Case   `xml:"testcase"`
		Warnings string   `xml:"system-err,omitempty"`
	}
	property struct {
		Name  string `xml:"name,attr"`
		Value uint64 `xml:"value,attr"`
	}
)

// Write writes one document.
func Write(w io.Writer, suites []Suite) error {
	var all document
	for _, s := range suites {
		counted := countedSuite{
			Name: s.Name, Tests: len(s.Cases), Seed: property{"seed", s.Seed}, Cases: s.Cases, Warnings: s.Warnings,
			Seconds: strconv.FormatFloat(s.Elapsed.Seconds(), 'f', 3, 64),
		}
		for _, c := range s.Cases {
			if c.Failure != nil {
				counted.Failures++
			} else if c.Skipped != nil {
				counted.Skipped++
			}
		}
		all.Suites = append(all.Suites, counted)
	}
	encoded, err := xml.MarshalIndent(all, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(encoded)+"\n")
	}
	return err
}
