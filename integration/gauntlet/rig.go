//go:build linux

package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// rig is one gateway process with its backends, in a scratch folder.
type rig struct {
	subject subject
	dir     string
	env     []string
	servers []*server
	remotes []*remote

	gateway *exec.Cmd
	exited  chan struct{}
	started time.Time
	client  *client
	ctx     context.Context
}

// A failure ends a scenario early; trial recovers it.
type failure string

func failf(format string, args ...any) { panic(failure(fmt.Sprintf(format, args...))) }

func check(err error, doing string) {
	if err != nil {
		failf("%s: %v", doing, err)
	}
}

// trial runs body in a fresh rig and leaves no process behind.
func trial(s subject, keep bool, body func(*rig) string) (detail string, passed bool) {
	dir, err := os.MkdirTemp("", "gauntlet-")
	if err != nil {
		return err.Error(), false
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	r := &rig{subject: s, dir: dir, ctx: ctx}
	defer func() {
		cancel()
		r.close()
		if p := recover(); p != nil {
			why, expected := p.(failure)
			if !expected {
				panic(p)
			}
			detail, passed = string(why), false
		}
		if keep && !passed {
			detail += " (files in " + dir + ")"
		} else {
			_ = os.RemoveAll(dir)
		}
	}()
	return body(r), true
}

// start launches the gateway and connects a client to it.
func (r *rig) start() {
	for _, s := range r.servers {
		s.prepare()
	}
	launch := r.subject.prepare(r.dir, freeAddress(), r.servers)
	log, err := os.Create(filepath.Join(r.dir, "gateway.log"))
	check(err, "creating the log")
	defer log.Close()

	r.gateway = exec.Command(launch.command[0], launch.command[1:]...)
	r.gateway.Dir, r.gateway.Stdout, r.gateway.Stderr = r.dir, log, log
	r.gateway.Env = append(append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + r.dir}, launch.env...), r.env...)
	// In a group of its own it misses Ctrl-C, so the kernel tells it when we end.
	r.gateway.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	r.started = time.Now()
	check(r.gateway.Start(), "starting the gateway")
	r.exited = make(chan struct{})
	go func() {
		_ = r.gateway.Wait()
		close(r.exited)
	}()

	r.within(20*time.Second, "the gateway accepts a client", func() error {
		ctx, cancel := context.WithTimeout(r.ctx, 20*time.Second)
		defer cancel()
		r.client, err = dial(ctx, launch.url, launch.token)
		return err
	})
	go r.client.listen(r.ctx)
}

// within polls try until it succeeds, and returns how long that took.
func (r *rig) within(limit time.Duration, goal string, try func() error) time.Duration {
	begin := time.Now()
	for pause := 2 * time.Millisecond; ; pause = min(pause*5/4, 100*time.Millisecond) {
		err := try()
		took := time.Since(begin)
		if err == nil && took <= limit {
			return took.Round(time.Millisecond)
		}
		if took > limit {
			failf("not within %v: %s (last: %v)", limit, goal, err)
		}
		time.Sleep(pause)
	}
}

// find waits for a backend's tool to be listed, and returns the gateway's name for it.
// It goes by description, because each gateway renames tools in its own way.
func (r *rig) find(limit time.Duration, original string) (name string) {
	r.within(limit, original+" is listed", func() error {
		ctx, cancel := context.WithTimeout(r.ctx, limit)
		defer cancel()
		tools, err := r.client.tools(ctx)
		for _, t := range tools {
			if strings.HasSuffix(t.Description, "Test tool "+original) {
				name = t.Name
				return nil
			}
		}
		return listed(tools, err)
	})
	return name
}

// listed explains a list that is not complete yet.
func listed(tools []tool, err error) error {
	if err != nil {
		return err
	}
	return fmt.Errorf("%d tools", len(tools))
}

func (r *rig) tool(original string) string { return r.find(15*time.Second, original) }

func (r *rig) mustCall(name, args string) string {
	text, err := r.client.call(10*time.Second, name, args)
	check(err, "calling "+name)
	return text
}

// works returns how long it took until a call to the tool succeeded.
func (r *rig) works(limit time.Duration, name string) time.Duration {
	return r.within(limit, name+" works", func() error {
		_, err := r.client.call(limit, name, `{}`)
		if err != nil {
			time.Sleep(min(limit/20, 500*time.Millisecond))
		}
		return err
	})
}

func (r *rig) leavesNothing(limit time.Duration) time.Duration {
	return r.within(limit, "every process is gone", func() error {
		if left := r.survivors(); len(left) > 0 {
			return fmt.Errorf("%d left", len(left))
		}
		return nil
	})
}

// cost returns the CPU time and memory of the gateway and its helpers, backends aside.
func (r *rig) cost() (cpu time.Duration, rssMiB float64) {
	for _, p := range family(r.gateway.Process.Pid) {
		if !r.isBackend(p) {
			cpu, rssMiB = cpu+time.Duration(p.CPUTime()*float64(time.Second)), rssMiB+float64(p.ResidentMemory())/(1<<20)
		}
	}
	return cpu, rssMiB
}

func (r *rig) close() {
	if r.exited != nil {
		select {
		case <-r.exited:
		default:
			for _, p := range family(r.gateway.Process.Pid) {
				_ = syscall.Kill(p.PID, syscall.SIGKILL)
			}
			<-r.exited
		}
	}
	for _, pid := range r.survivors() {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	for _, backend := range r.remotes {
		backend.down()
	}
}

func freeAddress() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err, "finding a free port")
	defer listener.Close()
	return listener.Addr().String()
}
