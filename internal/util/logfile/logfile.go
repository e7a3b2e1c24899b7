// Package logfile writes and reads logs that are rotated by renaming them to PATH.1.
package logfile

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
)

const (
	rotatedSuffix = ".1"
	poll          = 100 * time.Millisecond
)

// A Reader returns the whole lines of a log, each once, across rotations. It holds
// no descriptor, which on Windows would stop the rotation.
type Reader struct {
	Path string

	file   fs.FileInfo // the one that offset is in
	offset int64
}

// Next returns the lines since the last call, and at first all that are kept.
func (r *Reader) Next() ([]string, error) {
	now, err := os.Open(r.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var lines []string
	if now != nil {
		defer now.Close()
		if info, err := now.Stat(); err == nil && os.SameFile(info, r.file) {
			return r.read(now)
		}
	}
	// The rest of the file that we were reading comes first, or a newer one that was
	// already rotated since the last call.
	if before, err := os.Open(r.Path + rotatedSuffix); err == nil {
		defer before.Close()
		info, err := before.Stat()
		if err == nil && (r.file == nil || os.SameFile(info, r.file) || info.ModTime().After(r.file.ModTime())) {
			lines, err = r.read(before)
			if err != nil {
				return nil, err
			}
		}
	}
	if now == nil {
		return lines, nil
	}
	more, err := r.read(now)
	return slices.Concat(lines, more), err
}

func (r *Reader) read(file *os.File) ([]string, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !os.SameFile(info, r.file) || info.Size() < r.offset {
		r.offset = 0
	}
	r.file = info
	data, err := io.ReadAll(io.NewSectionReader(file, r.offset, info.Size()-r.offset))
	data = data[:bytes.LastIndexByte(data, '\n')+1]
	r.offset += int64(len(data))
	var lines []string
	for line := range bytes.Lines(data) {
		lines = append(lines, string(bytes.TrimRight(line, "\r\n")))
	}
	return lines, err
}

// Follow gives show each new line, until ctx ends or either fails.
func (r *Reader) Follow(ctx context.Context, show func(line string) error) error {
	for wait.Sleep(ctx, poll) {
		lines, err := r.Next()
		for i := 0; err == nil && i < len(lines); i++ {
			err = show(lines[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}
