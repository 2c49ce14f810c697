package server

import (
	"context"
	"net"
	"net/http"
	"os/user"
	"strconv"

	"github.com/ebroker-project/ebroker/internal/api"
)

type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// access decides who may change the daemon.
type access struct {
	// self is the daemon's own user.
	self     int
	identify func(net.Conn) (api.Caller, error)
}

// admit names the caller, and refuses all but root and the daemon's user.
func (a access) admit(conn net.Conn) (api.Caller, error) {
	who, err := a.identify(conn)
	if err != nil {
		return api.Caller{UID: -1}, refuse(http.StatusForbidden, "permission denied: cannot tell who is asking: %v", err)
	}
	if account, err := user.LookupId(strconv.Itoa(who.UID)); err == nil {
		who.User = account.Username
	}
	if who.UID != 0 && who.UID != a.self {
		return who, refuse(http.StatusForbidden,
			"permission denied: only root and the daemon's user (uid %d) may steer it, and you are uid %d", a.self, who.UID)
	}
	return who, nil
}
