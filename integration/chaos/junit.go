package chaos

import (
	"encoding/xml"
	"io"
	"strconv"
	"strings"
)

type (
	junitSuites struct {
		XMLName xml.Name     `xml:"testsuites"`
		Suites  []junitSuite `xml:"testsuite"`
	}
	junitSuite struct {
		Name     string        `xml:"name,attr"`
		Tests    int           `xml:"tests,attr"`
		Failures int           `xml:"failures,attr"`
		Skipped  int           `xml:"skipped,attr"`
		Seconds  string        `xml:"time,attr"`
		Seed     junitProperty `xml:"properties>property"`
		Cases    []junitCase   `xml:"testcase"`
	}
	junitProperty struct {
		Name  string `xml:"name,attr"`
		Value uint64 `xml:"value,attr"`
	}
	junitCase struct {
		Name    string     `xml:"name,attr"`
		Class   string     `xml:"classname,attr"`
		Failure *junitNote `xml:"failure"`
		Skipped *junitNote `xml:"skipped"`
	}
	junitNote struct {
		Message string `xml:"message,attr"`
		Text    string `xml:",chardata"`
	}
)

// WriteJUnit writes a suite for each report, with a case for each check. What was
// unchecked is skipped.
func WriteJUnit(w io.Writer, reports []*Report) error {
	var all junitSuites
	for _, r := range reports {
		suite := junitSuite{
			Name: r.Scenario, Tests: len(r.Checks), Seed: junitProperty{"seed", r.Seed},
			Seconds: strconv.FormatFloat(r.Elapsed.Seconds(), 'f', 3, 64),
		}
		for _, check := range r.Checks {
			c := junitCase{Name: check.Name, Class: r.Scenario}
			switch problems := strings.Join(check.Problems, "\n"); check.Verdict {
			case Broken:
				first, _, _ := strings.Cut(problems, "\n")
				suite.Failures, c.Failure = suite.Failures+1, &junitNote{Message: first, Text: problems}
			case Unchecked:
				suite.Skipped, c.Skipped = suite.Skipped+1, &junitNote{Message: check.Detail}
			case Held:
			}
			suite.Cases = append(suite.Cases, c)
		}
		all.Suites = append(all.Suites, suite)
	}
	encoded, err := xml.MarshalIndent(all, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(encoded)+"\n")
	}
	return err
}
