package main

import (
	"testing"

	"github.com/ebroker-project/ebroker/internal/test/testenv"
)

// The limit is close to the true size, so that this fails if all of EC2's client,
// or Azure's client factories, are linked. Each provider's client.go says how to avoid that.
func BenchmarkStrippedSize(b *testing.B) { testenv.StrippedSize(b, "./cmd/ebrokerd", 70e6) }
