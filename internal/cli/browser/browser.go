// Package browser opens a web page in the user's browser.
package browser

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strings"
)

// Open starts a browser on an http or https URL, and does not wait for it.
func Open(url string) error {
	if !strings.HasPrefix(url, "https://") && !strings.HasPrefix(url, "http://") {
		return errors.New("it is not a web address")
	}
	argv := command(runtime.GOOS, os.Getenv, url)
	if argv == nil {
		return errors.New("there is no display")
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()
	return nil
}

// command returns what opens url, with no shell, or nil where nobody would see it.
func command(goos string, getenv func(string) string, url string) []string {
	if chosen := getenv("BROWSER"); strings.TrimSpace(chosen) != "" {
		return fill(chosen, url)
	}
	remote := getenv("SSH_CONNECTION") != ""
	switch {
	case goos == "darwin" && !remote:
		return []string{"open", url}
	case goos == "windows" && !remote:
		return []string{"rundll32", "url.dll,FileProtocolHandler", url}
	case goos != "darwin" && goos != "windows" && getenv("DISPLAY")+getenv("WAYLAND_DISPLAY") != "":
		return []string{"xdg-open", url}
	default:
		return nil
	}
}

// fill reads $BROWSER: a program, or a program and arguments, where %s is the URL.
func fill(chosen, url string) []string {
	if _, err := exec.LookPath(chosen); err == nil {
		return []string{chosen, url}
	}
	argv := strings.Fields(chosen)
	if !strings.Contains(chosen, "%s") {
		return append(argv, url)
	}
	for i := 1; i < len(argv); i++ {
		argv[i] = strings.ReplaceAll(argv[i], "%s", url)
	}
	return argv
}
