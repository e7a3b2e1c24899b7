package rawio

// A Stream reads and writes a [File].
type Stream struct{ file File }

// New returns a Stream on f, which stays the caller's to close.
func New(f File) *Stream { return &Stream{file: f} }

func (s *Stream) Read(p []byte) (int, error)  { return s.file.Read(p) }
func (s *Stream) Write(p []byte) (int, error) { return s.file.Write(p) }

// TryWrite writes nothing, since any write to an anonymous pipe may block.
func (*Stream) TryWrite([]byte) (int, error) { return 0, nil }
