//go:build linux

package main

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"os/exec"
	"strconv"
	"sync"
)

// serveFloor is the least that any gateway on net/http can do: it copies each request to
// one stdio backend and the reply back, and reads nothing but the id. It is a yardstick
// for this benchmark's own client and backend, and works with no others.
func serveFloor(addr string, command []string) error {
	cmd := exec.Command(command[0], command[1:]...)
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}

	var waiting sync.Map // id -> chan []byte
	go func() {
		for in := bufio.NewReaderSize(stdout, 1<<16); ; {
			line, err := in.ReadBytes('\n')
			if err != nil {
				return
			}
			if reply, found := waiting.LoadAndDelete(leadingID(line)); found {
				reply.(chan []byte) <- line
			}
		}
	}()

	return http.ListenAndServe(addr, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		id := leadingID(body)
		if id == "" {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		reply := make(chan []byte, 1)
		waiting.Store(id, reply)
		_, _ = stdin.Write(append(body, '\n'))
		line := <-reply
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(line)))
		_, _ = w.Write(line)
	}))
}

func leadingID(line []byte) string {
	rest, found := bytes.CutPrefix(line, []byte(`{"jsonrpc":"2.0","id":`))
	if !found {
		return ""
	}
	id, _, _ := bytes.Cut(rest, []byte(","))
	return string(id)
}
