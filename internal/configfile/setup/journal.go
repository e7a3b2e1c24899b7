package setup

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/editors"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/rewrite"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
)

const journalVersion = 1

// A journalEntry says what was done to one entry of an editor's file.
type journalEntry interface{ path() []string }

// A record is one rewriting of a file, with what it takes to undo it.
type record[E journalEntry] struct {
	Path   string `json:"path"`
	Backup string `json:"backup"`
	// Digest is that of the file as we left it.
	Digest  string `json:"digest"`
	Entries []E    `json:"entries"`
}

// A journal is the rewritings that have not been undone, the oldest first.
type journal[E journalEntry] struct {
	path    string
	exists  bool
	records []record[E]
}

func openJournal[E journalEntry](home, name string) (*journal[E], error) {
	j := &journal[E]{path: filepath.Join(home, stateDir, name)}
	err := store.Read(j.path, journalVersion, &j.records)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	j.exists = err == nil
	for _, r := range j.records {
		if slices.ContainsFunc(r.Entries, func(e E) bool { return len(e.path()) == 0 }) {
			return nil, &store.DamagedError{Path: j.path, Err: errors.New("an entry has no path")}
		}
	}
	return j, nil
}

func (j *journal[E]) has(path string) bool {
	return slices.ContainsFunc(j.records, func(r record[E]) bool { return editors.SamePath(r.Path, path) })
}

func (j *journal[E]) write(records []record[E]) error {
	if err := store.Write(j.path, journalVersion, append([]record[E]{}, records...)); err != nil {
		return err
	}
	j.records = records
	return nil
}

// save writes an edited file, once its backup and its record are on disk. It returns
// the backup's path.
func (j *journal[E]) save(d *rewrite.Document, entries []E) (string, error) {
	name := digest(append([]byte(d.Path), d.Original...))[:12] + "-" + filepath.Base(d.Path)
	r := record[E]{Path: d.Path, Backup: filepath.Join(filepath.Dir(j.path), "backups", name), Digest: digest(d.Bytes()), Entries: entries}
	if err := store.WriteFile(r.Backup, d.Original); err != nil {
		return "", err
	}
	before := j.records
	if err := j.write(append(slices.Clip(before), r)); err != nil {
		return "", err
	}
	if err := d.Save(); err != nil {
		return "", errors.Join(err, j.write(before))
	}
	return r.Backup, nil
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
