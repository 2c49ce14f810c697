package server

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"os"
)

type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// caller is the process at the other end of the socket, on the kernel's word.
type caller struct{ uid, pid int }

// privileged lets only root and the daemon's own user through, and logs who asked.
func privileged(log *slog.Logger, next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		conn, _ := r.Context().Value(connKey{}).(net.Conn)
		who, err := identify(conn)
		if err != nil {
			writeError(w, refuse(http.StatusForbidden, "permission denied: cannot tell who is asking: %v", err))
			return
		}
		log := log.With("request", r.Pattern, "uid", who.uid, "pid", who.pid)
		if self := os.Geteuid(); who.uid != 0 && who.uid != self {
			log.Warn("refused a change")
			writeError(w, refuse(http.StatusForbidden,
				"permission denied: only root and the daemon's user (uid %d) may change it, and you are uid %d", self, who.uid))
			return
		}
		log.Info("asked for a change")
		next.ServeHTTP(w, r)
	}
}
