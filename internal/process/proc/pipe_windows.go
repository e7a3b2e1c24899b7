package proc

import "os"

// An output is our end of a child's stdout or stderr. It needs no help to end:
// the job is terminated when the child exits, which closes the other end.
type output struct{ file *os.File }

func newOutput(file *os.File) *output { return &output{file: file} }

func (*output) finish() {}
func (*output) resume() {}

func (o *output) Read(p []byte) (int, error) { return o.file.Read(p) }
