// Package ctxvalues lends one context's values to another.
package ctxvalues

import "context"

// With returns a context that ends with ctx, and also has the values of from, which may be nil.
// Those of ctx come first.
func With(ctx, from context.Context) context.Context {
	if from == nil {
		return ctx
	}
	return merged{ctx, from}
}

type merged struct {
	context.Context
	from context.Context
}

func (m merged) Value(key any) any {
	if value := m.Context.Value(key); value != nil {
		return value
	}
	return m.from.Value(key)
}
