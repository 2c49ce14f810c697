package elim

import (
	"errors"

	"golang.org/x/sys/unix"
)

// AwaitHangUp returns when nobody reads the descriptor any more, which the next
// write would tell up to 15 s later. For a plain file it never returns.
func AwaitHangUp(fd int32) {
	for {
		// With no events asked for, poll reports only errors and hang-ups.
		if _, err := unix.Poll([]unix.PollFd{{Fd: fd}}, -1); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}
