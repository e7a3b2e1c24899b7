package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	etcd "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/status"

	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

// The keys under a cluster's prefix. Both kinds hang on their node's lease.
const (
	nodesKey  = "nodes/"  // + a node's name, holding its record
	ownersKey = "owners/" // + a server's name, holding its owner's
)

// batchSize keeps a transaction within etcd's default of 128 operations.
const batchSize = 32

var errLeaseGone = errors.New("etcd no longer has this node's lease")

// A store is one cluster's part of etcd. Each request is bounded.
type store struct {
	client  *etcd.Client
	prefix  string
	timeout time.Duration
	// dialError is why gRPC last could not connect, which the client does not pass on.
	dialError atomic.Pointer[string]
}

func openStore(o *Options) (*store, error) {
	times := schedule(o.Lease)
	s := &store{prefix: "/hermes-mcp/" + o.Cluster + "/", timeout: times.request()}
	var err error
	s.client, err = etcd.New(etcd.Config{
		Endpoints: o.Endpoints, TLS: o.EtcdTLS, Logger: zap.NewNop(),
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: times.request(),
		// gRPC's own backoff grows to two minutes, and would outlast the lease.
		DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(s.noteDialError), grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: times.renewal() / 4, Multiplier: 1.5, Jitter: 0.2, MaxDelay: times.renewal()},
			MinConnectTimeout: times.request(),
		})},
	})
	if err != nil {
		return nil, fmt.Errorf("etcd: %w", err)
	}
	return s, nil
}

func (s *store) noteDialError(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	err := invoke(ctx, method, req, reply, conn, opts...)
	if _, why, ok := strings.Cut(status.Convert(err).Message(), "connection error: desc = "); ok {
		s.dialError.Store(new(printable.Line(strings.Trim(why, `"`))))
	}
	return err
}

// bound also refuses the word of a member that has lost its leader.
func (s *store) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(etcd.WithRequireLeader(ctx), s.timeout)
}

func (s *store) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, rpctypes.ErrLeaseNotFound):
		return errLeaseGone
	case errors.Is(err, context.DeadlineExceeded):
		at := strings.Join(s.client.Endpoints(), ", ")
		if why := s.dialError.Swap(nil); why != nil {
			return fmt.Errorf("etcd at %s cannot be reached: %s", at, *why)
		}
		return fmt.Errorf("etcd at %s did not answer within %v", at, s.timeout)
	default:
		return fmt.Errorf("etcd: %w", err)
	}
}

func (s *store) grant(ctx context.Context, ttl time.Duration) (etcd.LeaseID, error) {
	ctx, cancel := s.bound(ctx)
	defer cancel()
	granted, err := s.client.Grant(ctx, int64(ttl/time.Second))
	if err != nil {
		return 0, s.explain(err)
	}
	return granted.ID, nil
}

func (s *store) renew(ctx context.Context, lease etcd.LeaseID) error {
	ctx, cancel := s.bound(ctx)
	defer cancel()
	_, err := s.client.KeepAliveOnce(ctx, lease)
	return s.explain(err)
}

// revoke gives up a lease, and all that hangs on it.
func (s *store) revoke(ctx context.Context, lease etcd.LeaseID) error {
	ctx, cancel := s.bound(ctx)
	defer cancel()
	if _, err := s.client.Revoke(ctx, lease); !errors.Is(err, rpctypes.ErrLeaseNotFound) {
		return s.explain(err)
	}
	return nil
}

// register writes a node's record, unless another lease has its name, and returns
// the revision that shows it.
func (s *store) register(ctx context.Context, lease etcd.LeaseID, name string, r record) (int64, error) {
	ctx, cancel := s.bound(ctx)
	defer cancel()
	value, _ := json.Marshal(r) // Strings always encode.
	key := s.prefix + nodesKey + name
	put := etcd.OpPut(key, string(value), etcd.WithLease(lease))
	for _, free := range []etcd.Cmp{etcd.Compare(etcd.CreateRevision(key), "=", 0), etcd.Compare(etcd.LeaseValue(key), "=", lease)} {
		resp, err := s.client.Txn(ctx).If(free).Then(put).Commit()
		if err != nil {
			return 0, s.explain(err)
		}
		if resp.Succeeded {
			return resp.Header.Revision, nil
		}
	}
	return 0, fmt.Errorf("the name %q is taken, by another node or by an earlier run whose lease has yet to expire", name)
}

// claim asks for at most batchSize servers. It returns the revision of each claim
// that is now the lease's, including any whose earlier answer was lost.
func (s *store) claim(ctx context.Context, lease etcd.LeaseID, node string, servers []string) (map[string]int64, error) {
	ctx, cancel := s.bound(ctx)
	defer cancel()
	var ops []etcd.Op
	for _, server := range servers {
		key := s.prefix + ownersKey + server
		free := []etcd.Cmp{etcd.Compare(etcd.CreateRevision(key), "=", 0)}
		ops = append(ops, etcd.OpTxn(free, []etcd.Op{etcd.OpPut(key, node, etcd.WithLease(lease))}, nil), etcd.OpGet(key))
	}
	resp, err := s.client.Txn(ctx).Then(ops...).Commit()
	if err != nil {
		return nil, s.explain(err)
	}
	won := map[string]int64{}
	for i, server := range servers {
		for _, kv := range resp.Responses[2*i+1].GetResponseRange().GetKvs() {
			if etcd.LeaseID(kv.Lease) == lease {
				won[server] = kv.CreateRevision
			}
		}
	}
	return won, nil
}

// release deletes a claim, and never a later one. It returns the revision that
// shows the change, or zero if there was none to make.
func (s *store) release(ctx context.Context, server string, revision int64) (int64, error) {
	ctx, cancel := s.bound(ctx)
	defer cancel()
	key := s.prefix + ownersKey + server
	resp, err := s.client.Txn(ctx).If(etcd.Compare(etcd.CreateRevision(key), "=", revision)).Then(etcd.OpDelete(key)).Commit()
	if err != nil || !resp.Succeeded {
		return 0, s.explain(err)
	}
	return resp.Header.Revision, nil
}

// follow reads the cluster, and then each change to it, until something fails.
func (s *store) follow(ctx context.Context, seen func(*view)) error {
	bounded, cancel := s.bound(ctx)
	all, err := s.client.Get(bounded, s.prefix, etcd.WithPrefix())
	cancel()
	if err != nil {
		return s.explain(err)
	}
	v := &view{revision: all.Header.Revision, nodes: map[string]record{}, claims: map[string]claimRecord{}}
	for _, kv := range all.Kvs {
		s.apply(v, kv, false)
	}
	seen(v)

	ctx, cancel = context.WithCancel(etcd.WithRequireLeader(ctx))
	defer cancel()
	for changes := range s.client.Watch(ctx, s.prefix, etcd.WithPrefix(), etcd.WithRev(v.revision+1)) {
		if err := changes.Err(); err != nil {
			return s.explain(err)
		}
		v = &view{revision: v.revision, nodes: maps.Clone(v.nodes), claims: maps.Clone(v.claims)}
		for _, ev := range changes.Events {
			v.revision = ev.Kv.ModRevision
			s.apply(v, ev.Kv, ev.Type == etcd.EventTypeDelete)
		}
		seen(v)
	}
	return errors.New("the watch on etcd ended")
}

// apply passes over keys and records that it does not understand.
func (s *store) apply(v *view, kv *mvccpb.KeyValue, deleted bool) {
	if name, ok := strings.CutPrefix(string(kv.Key), s.prefix+nodesKey); ok {
		delete(v.nodes, name)
		var r record
		if !deleted && plainName().MatchString(name) && json.Unmarshal(kv.Value, &r) == nil {
			v.nodes[name] = r
		}
	}
	if server, ok := strings.CutPrefix(string(kv.Key), s.prefix+ownersKey); ok {
		delete(v.claims, server)
		if !deleted {
			v.claims[server] = claimRecord{node: string(kv.Value), lease: etcd.LeaseID(kv.Lease), revision: kv.CreateRevision}
		}
	}
}
