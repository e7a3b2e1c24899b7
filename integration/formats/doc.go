// Package formats tests what docs/reference/compatibility.md promises: that saved samples of
// the stored formats can be read, and that a later version's files are left alone.
package formats
