package testenv

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// A Visitor is a person with a tab of [Chromium]. Its methods end the test if they fail.
type Visitor struct {
	T   testing.TB
	Tab context.Context
}

// Do carries out steps.
func (v Visitor) Do(steps ...chromedp.Action[chromedp.Void]) {
	v.T.Helper()
	if err := chromedp.Do(v.Tab, steps...); err != nil {
		v.T.Fatal(err)
	}
}

// Click clicks an element, once it can be seen.
func (v Visitor) Click(selector string) {
	v.T.Helper()
	v.Await(fmt.Sprintf("document.querySelector(%q)?.checkVisibility()", selector))
	v.Do(chromedp.Click(chromedp.CSS(selector)))
}

// Type types into an element.
func (v Visitor) Type(selector, keys string) {
	v.T.Helper()
	v.Do(chromedp.SendKeys(chromedp.CSS(selector), keys))
}

// Eval returns the value of a JavaScript expression, as a string.
func (v Visitor) Eval(expression string) string {
	v.T.Helper()
	value, err := chromedp.Run(v.Tab, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		v.T.Fatalf("%s: %v", expression, err)
	}
	return value
}

// Await waits for a JavaScript condition. It polls from outside, since the status page's
// policy forbids the eval that chromedp.Poll uses.
func (v Visitor) Await(condition string) {
	v.T.Helper()
	for end := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		met, err := chromedp.Run(v.Tab, chromedp.Evaluate[bool]("Boolean("+condition+")"))
		if met {
			return
		}
		if time.Now().After(end) || v.Tab.Err() != nil {
			text, _ := chromedp.Run(v.Tab, chromedp.Evaluate[string]("document.body.innerText"))
			v.T.Fatalf("gave up waiting for %s (%v); the page says:\n%.3000s", condition, err, text)
		}
	}
}

// Sees waits until one of the elements can be seen, and has all of the texts.
func (v Visitor) Sees(selector string, texts ...string) {
	v.T.Helper()
	conditions := []string{"e.checkVisibility()"}
	for _, text := range texts {
		conditions = append(conditions, fmt.Sprintf("e.textContent.includes(%s)", jsonrpc.Quote(text)))
	}
	v.Await(fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => %s)", selector, strings.Join(conditions, " && ")))
}

// Lacks waits until an element does not have a text.
func (v Visitor) Lacks(selector, text string) {
	v.T.Helper()
	v.Await(fmt.Sprintf("!document.querySelector(%q).textContent.includes(%s)", selector, jsonrpc.Quote(text)))
}
