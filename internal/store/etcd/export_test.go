package etcd

import "context"

// Lapse ends the lease behind the back end's back, as a long freeze would.
func (b *Backend) Lapse(ctx context.Context) error {
	_, err := b.kv.Revoke(ctx, b.session.Lease())
	return err
}
