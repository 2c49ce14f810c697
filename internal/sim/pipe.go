package sim

import (
	"context"
	"net"
	"sync"
)

// pipe is one end of a connection whose writes, like a socket's, do not wait
// for the reader. With net.Pipe alone, TLS deadlocks when both ends write.
type pipe struct {
	net.Conn // for reading

	mu      sync.Mutex
	changed sync.Cond
	unsent  []byte
	closed  bool
}

func newPipe() (a, b net.Conn) {
	aReads, bWrites := net.Pipe()
	bReads, aWrites := net.Pipe()
	return pipeEnd(aReads, aWrites), pipeEnd(bReads, bWrites)
}

func pipeEnd(in, out net.Conn) *pipe {
	p := &pipe{Conn: in}
	p.changed.L = &p.mu
	go p.send(out)
	return p
}

func (p *pipe) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return 0, net.ErrClosed
	}
	p.unsent = append(p.unsent, data...)
	p.changed.Signal()
	return len(data), nil
}

// Close still delivers what has been written.
func (p *pipe) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.changed.Signal()
	return p.Conn.Close()
}

func (p *pipe) send(out net.Conn) {
	for data := p.next(); len(data) > 0; data = p.next() {
		if _, err := out.Write(data); err != nil {
			break
		}
	}
	_ = out.Close()
}

func (p *pipe) next() (data []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.unsent) == 0 && !p.closed {
		p.changed.Wait()
	}
	data, p.unsent = p.unsent, nil
	return data
}

type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newPipeListener() *pipeListener {
	return &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (l *pipeListener) offer(ctx context.Context, conn net.Conn) error {
	select {
	case l.conns <- conn:
		return nil
	case <-l.closed:
		return net.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Net: "pipe", Name: "pipe"} }
