//go:build !unix

package chaos

import (
	"context"
	"errors"
)

const canSignal = false

func killRequested() context.Context { return context.Background() }

func (signalName) send(int) error { return errors.ErrUnsupported }
