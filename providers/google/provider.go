package google

import (
	"errors"
	"fmt"

	"github.com/ebroker-project/ebroker/providers"
)

func (s *settings) Open(o providers.Options) (providers.Provider, error) {
	return nil, fmt.Errorf("provider %s: calling Google Cloud: %w", o.Name, errors.ErrUnsupported)
}
