package etcd

import (
	"context"
	"errors"
	"sync/atomic"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

const authenticateMethod = "/etcdserverpb.Auth/Authenticate"

// signIn keeps one connection's token valid. The client library cannot: it
// sends the expired token with its request for a new one, etcd 3.4 refuses
// that, and the library asks again without end.
type signIn struct {
	user, password string
	// token is nil before the first sign-in, and empty if etcd wants none.
	token atomic.Pointer[string]
}

func (s *signIn) options() []grpc.DialOption {
	return []grpc.DialOption{grpc.WithChainUnaryInterceptor(s.call), grpc.WithChainStreamInterceptor(s.stream)}
}

// call repeats a request that was refused for its token, and so had no effect.
func (s *signIn) call(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if method == authenticateMethod {
		return invoke(ctx, method, request, reply, conn, options...)
	}
	if s.token.Load() != nil {
		err := invoke(s.signed(ctx), method, request, reply, conn, options...)
		if !needsToken(err) {
			return err
		}
	}
	if err := s.renew(ctx, conn); err != nil {
		return err
	}
	return invoke(s.signed(ctx), method, request, reply, conn, options...)
}

func (s *signIn) stream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	if err := s.renew(ctx, conn); err != nil {
		return nil, err
	}
	return open(s.signed(ctx), desc, conn, method, options...)
}

func (s *signIn) renew(ctx context.Context, conn *grpc.ClientConn) error {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	reply, err := etcdserverpb.NewAuthClient(conn).Authenticate(ctx,
		&etcdserverpb.AuthenticateRequest{Name: s.user, Password: s.password}, grpc.WaitForReady(true))
	if err != nil && !errors.Is(rpctypes.Error(err), rpctypes.ErrAuthNotEnabled) {
		return err
	}
	s.token.Store(new(reply.GetToken()))
	return nil
}

func (s *signIn) signed(ctx context.Context) context.Context {
	if token := *s.token.Load(); token != "" {
		return metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, token)
	}
	return ctx
}

func needsToken(err error) bool {
	err = rpctypes.Error(err)
	return errors.Is(err, rpctypes.ErrInvalidAuthToken) || errors.Is(err, rpctypes.ErrAuthOldRevision) || errors.Is(err, rpctypes.ErrUserEmpty)
}
