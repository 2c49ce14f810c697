package store

import (
	"context"
	"fmt"
	"strconv"
)

// migration brings a back end from one format to the next. It may be cut short
// at any write, and must then do no harm when it is run again.
type migration func(ctx context.Context, b Backend) error

// migrations has one for each format before the current, oldest first.
var migrations = [Format - 1]migration{toFormat2}

// Upgrade brings a back end of an earlier format to the current one. keep is
// told first, to make a copy. Any other back end is left for [Open] to judge.
func Upgrade(ctx context.Context, b Backend, keep func(format int) error) error {
	return upgrade(ctx, b, migrations[:], keep)
}

func upgrade(ctx context.Context, b Backend, steps []migration, keep func(format int) error) error {
	meta, err := readMeta(ctx, b)
	if err != nil || len(meta) == 0 {
		return err
	}
	// A format that cannot be read is taken for the first. Migrations leave alone
	// what is up to date, and a load sets aside what it cannot use.
	format, _ := strconv.Atoi(meta[formatKey])
	format = max(format, 1)
	if format > len(steps) {
		return nil
	}
	if err := keep(format); err != nil {
		return fmt.Errorf("the store was not upgraded, since no copy of it could be kept: %w", err)
	}
	for ; format <= len(steps) && err == nil; format++ {
		if err = steps[format-1](ctx, b); err == nil {
			err = b.Write(ctx, []Entry{{metaKind, formatKey, []byte(strconv.Itoa(format + 1))}})
		}
	}
	return err
}
