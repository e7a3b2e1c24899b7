package page

import "testing"

func TestGist(t *testing.T) {
	const ended = "the process ended with exit status 1; its stderr ended with:\n  "
	for cause, want := range map[string]string{
		"":                          "",
		"no answer after 5s":        "no answer after 5s",
		"bad arguments: [\n  {}\n]": "bad arguments: [",
		"the process was killed by SIGKILL; its stderr ended with:\n  starting":                                                             "the process was killed by SIGKILL",
		ended + "starting\n  no key\n":                                                                                                      "no key",
		ended + "KeyError: 'A'\n  Traceback (most recent call last):\n    raise Fatal(e)\n  app.ConfigError: no key":                        "app.ConfigError: no key",
		ended + "  throw new Error(message);\n  Error [ERR_X]: no key\n      at main (/s.js:1:1) {\n    code: 'X'\n  }\n  Node.js v24.16.0": "Error [ERR_X]: no key",
		ended + "panic: no key\n  goroutine 1 [running]:\n  main.main()\n  \t/s.go:3 +0x25":                                                 "panic: no key",
	} {
		if got := gist(cause); got != want {
			t.Errorf("the gist of %q is %q, want %q", cause, got, want)
		}
	}
}
