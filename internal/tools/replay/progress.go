package replay

import (
	"fmt"
	"io"
	"time"

	"github.com/ebroker-project/ebroker/internal/sys/table"
)

// Progress is told, very often, how far a task has got. It may be nil, and
// total is 0 where it is not known.
type Progress func(task string, done, total int)

func (p Progress) tell(task string, done, total int) {
	if p != nil {
		p(task, done, total)
	}
}

// PrintProgress prints nothing in the first seconds, and then a line every few.
func PrintProgress(w io.Writer) Progress {
	const first, every = 2 * time.Second, 5 * time.Second
	next := time.Now().Add(first)
	return func(task string, done, total int) {
		if now := time.Now(); !now.Before(next) {
			next = now.Add(every)
			if total > 0 {
				task += fmt.Sprintf(": %d%%", 100*done/total)
			}
			fmt.Fprintln(w, table.Text(task))
		}
	}
}
