package store

import (
	"context"
	"errors"
	"slices"
	"testing"
)

func TestAnUpgradeKeepsACopyFirstAndGoesOnWhereItStopped(t *testing.T) {
	ctx, b := t.Context(), &Memory{}
	if err := b.Write(ctx, []Entry{{metaKind, formatKey, []byte("1")}}); err != nil {
		t.Fatal(err)
	}
	var done []string
	var failing string
	step := func(name string) error {
		done = append(done, name)
		if name == failing {
			return errors.New("the disk is full")
		}
		return nil
	}
	steps := []migration{
		func(context.Context, Backend) error { return step("to 2") },
		func(context.Context, Backend) error { return step("to 3") },
	}
	for _, c := range []struct {
		failing, format string
		want            []string
	}{
		{"copy", "1", []string{"copy"}},
		{"to 3", "2", []string{"copy", "to 2", "to 3"}},
		{"", "3", []string{"copy", "to 3"}},
		{"", "3", nil},
	} {
		done, failing = nil, c.failing
		err := upgrade(ctx, b, steps, func(int) error { return step("copy") })
		if meta, _ := readMeta(ctx, b); (err != nil) != (failing != "") || meta[formatKey] != c.format || !slices.Equal(done, c.want) {
			t.Errorf("with %q failing: did %q and reached format %s, with error %v", failing, done, meta[formatKey], err)
		}
	}
}
