package store_test

import (
	"testing"

	"github.com/ebroker-project/ebroker/internal/store"
	"github.com/ebroker-project/ebroker/internal/store/storetest"
)

func TestMemory(t *testing.T) {
	storetest.Run(t, func(*testing.T) func() store.Backend {
		m := &store.Memory{}
		return func() store.Backend { return m }
	})
}
