package acct_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ebroker-project/ebroker/internal/acct"
)

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func open(t testing.TB, text string) *acct.Reader {
	t.Helper()
	r, err := acct.NewReader(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func readAll(t *testing.T, text string) (jobs []acct.Job, damage []string) {
	t.Helper()
	for r := open(t, text); ; {
		job, err := r.Read()
		if _, damaged := errors.AsType[*acct.Damage](err); damaged {
			damage = append(damage, err.Error())
		} else if errors.Is(err, io.EOF) {
			return jobs, damage
		} else if err != nil {
			t.Fatal(err)
		} else {
			jobs = append(jobs, job)
		}
	}
}
