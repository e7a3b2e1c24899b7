package doctor

import (
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/config"
)

func TestContainers(t *testing.T) {
	for line, want := range map[string]string{
		"docker run -i --rm --init image -d":                         "",
		"/usr/bin/podman container run -ie A=b --rm --init image":    "",
		"docker run -p80:80 --name -d --interactive --rm --init img": "",
		"docker run -i --rm --init --restart=no image":               "",
		"docker compose run service":                                 "",
		"docker exec -i box server":                                  "",
		"npm run server":                                             "",
		"docker run -dit --rm --init image":                          "Remove -d|Remove -t",
		"docker run -i --restart always --init image":                "Remove --restart|Add --rm",
		"docker run --rm=false -e KEY image -i --init":               "Add -i|Add --rm|Add --init",
	} {
		words := strings.Fields(line)
		var got []string
		for _, f := range container(&config.Server{Command: words[0], Args: words[1:]}) {
			got = append(got, strings.TrimSuffix(strings.Join(strings.Fields(f.Mend)[:2], " "), ":"))
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func FuzzRunFlags(f *testing.F) {
	f.Add("-it - -= --=x -e")
	f.Fuzz(func(t *testing.T, line string) {
		if flags := runFlags(append([]string{"--rm", "image"}, strings.Fields(line)...)); len(flags) != 1 {
			t.Errorf("the image's arguments were read: %v", flags)
		}
		runFlags(strings.Fields(line))
	})
}
