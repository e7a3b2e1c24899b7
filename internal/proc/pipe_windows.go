package proc

import "os"

// An input is our end of a child's stdin.
type input struct{ file *os.File }

func newInput(file *os.File) *input { return &input{file: file} }

func (in *input) write(p []byte) (int, error) { return in.file.Write(p) }

// tryWrite writes nothing, since any write to an anonymous pipe may block.
func (*input) tryWrite([]byte) (int, error) { return 0, nil }

// An output is our end of a child's stdout or stderr. It needs no help to end:
// the job is terminated when the child exits, which closes the other end.
type output struct{ file *os.File }

func (*output) finish() {}
func (*output) resume() {}

func (o *output) Read(p []byte) (int, error) { return o.file.Read(p) }
