package sim

import (
	"cmp"
	"math"
	"slices"

	"github.com/ebroker-project/ebroker/templates"
)

// DefaultQuota is each market's vCPU quota until one is set.
const DefaultQuota = 1_000_000

// stock limits the machines of the pools that its scope covers. A scope's
// Location may be a pool's location or its zone.
type stock struct {
	scope templates.Pool
	left  int
	cause Cause
}

func (s *stock) covers(pool templates.Pool, zone string) bool {
	return Place{pool, zone}.within(s.scope)
}

// Place is a pool, with the zone that it lies in.
type Place struct {
	Pool templates.Pool
	Zone string
}

func (p Place) within(scope templates.Pool) bool {
	inZone := p.Pool
	inZone.Location = p.Zone
	return scope.Covers(p.Pool) || scope.Covers(inZone)
}

// SetCapacity leaves n more machines to be had in a scope. Each gives its
// place back when it is Gone. The zero scope is the whole cloud.
func (c *Cloud) SetCapacity(scope templates.Pool, n int) { c.setStock(scope, n, SoldOut) }

// SellOut leaves no machine to be had in a scope.
func (c *Cloud) SellOut(scope templates.Pool) { c.setStock(scope, 0, SoldOut) }

// FillSubnet leaves no address in a location, or in any if it is empty.
func (c *Cloud) FillSubnet(location string) {
	c.setStock(templates.Pool{Location: location}, 0, SubnetFull)
}

// Withdraw stops offering a scope at all.
func (c *Cloud) Withdraw(scope templates.Pool) { c.setStock(scope, 0, Unoffered) }

func (c *Cloud) setStock(scope templates.Pool, n int, cause Cause) {
	c.lock()
	defer c.unlock()
	c.stocks = slices.DeleteFunc(c.stocks, func(s *stock) bool { return s.scope == scope })
	c.stocks = append(c.stocks, &stock{scope, n, cause})
}

// Restock lifts every limit on capacity that lies within a scope.
func (c *Cloud) Restock(scope templates.Pool) {
	c.lock()
	defer c.unlock()
	c.stocks = slices.DeleteFunc(c.stocks, func(s *stock) bool { return scope.Covers(s.scope) })
}

// SetReservation leaves n more machines to be had in a reservation, named by its
// ID on EC2, and by the last part of its path on the other clouds. Its machines
// draw on no pool's capacity. A reservation that was never set is ignored.
func (c *Cloud) SetReservation(name string, n int) {
	c.lock()
	defer c.unlock()
	c.reservations[name] = &stock{left: n, cause: ReservationFull}
}

// SetSpotPrice sets a type's price in every zone, in dollars an hour. A request
// with a lower bid gets no machine.
func (c *Cloud) SetSpotPrice(vmType string, price float64) {
	c.lock()
	defer c.unlock()
	c.spotPrices[vmType] = price
}

// SpotPrice gives the price of a type with that many vCPUs. Until one is set, it
// is so low that no site's bid is refused.
func (c *Cloud) SpotPrice(vmType string, vCPUs int) float64 {
	c.lock()
	defer c.unlock()
	return c.spotPrice(vmType, vCPUs)
}

func (c *Cloud) spotPrice(vmType string, vCPUs int) float64 {
	return cmp.Or(c.spotPrices[vmType], 0.005*float64(vCPUs))
}

// Offered reports whether the cloud sells a pool, in stock or not.
func (c *Cloud) Offered(pool templates.Pool, zone string) bool {
	c.lock()
	defer c.unlock()
	return !slices.ContainsFunc(c.stocks, func(s *stock) bool {
		return s.cause == Unoffered && s.covers(pool, zone)
	})
}

// SetQuota sets a market's allowance of vCPUs.
func (c *Cloud) SetQuota(market templates.Market, vcpus int) {
	c.lock()
	defer c.unlock()
	c.quota[market] = vcpus
}

// Quota gives a market's allowance of vCPUs, and how many are held by
// machines that are not yet Gone.
func (c *Cloud) Quota(market templates.Market) (limit, used int) {
	c.lock()
	defer c.unlock()
	return c.limit(market), c.used[market]
}

func (c *Cloud) limit(market templates.Market) int {
	if limit, ok := c.quota[market]; ok {
		return limit
	}
	return DefaultQuota
}

// Room says how many machines like those of a request could be made now, and
// what stands in the way of more. It is for front ends that choose a pool.
func (c *Cloud) Room(r Request) (int, Cause) {
	c.lock()
	defer c.unlock()
	if r.Pool.Market == "" {
		r.Pool.Market = templates.OnDemand
	}
	return c.room(r)
}

func (c *Cloud) room(r Request) (n int, lack Cause) {
	if r.Pool.Market == templates.Spot && r.Bid > 0 && r.Bid < c.spotPrice(r.Pool.Type, r.VCPUs) {
		return 0, BidTooLow
	}
	n = math.MaxInt
	if r.VCPUs > 0 {
		n, lack = max(0, c.limit(r.Pool.Market)-c.used[r.Pool.Market])/r.VCPUs, OverQuota
	}
	for _, s := range c.stocksFor(r) {
		if s.left < n {
			n, lack = s.left, s.cause
		}
	}
	return n, lack
}

// stocksFor gives the stocks that a request draws on.
func (c *Cloud) stocksFor(r Request) []*stock {
	if reservation, ok := c.reservations[r.Reservation]; ok {
		return []*stock{reservation}
	}
	return slices.DeleteFunc(slices.Clone(c.stocks), func(s *stock) bool { return !s.covers(r.Pool, r.Zone) })
}

func (c *Cloud) reserve(m *machine, stocks []*stock) {
	m.vcpus = m.VCPUs
	c.used[m.Pool.Market] += m.vcpus
	m.stocks = stocks
	for _, s := range stocks {
		s.left--
	}
}

func (c *Cloud) release(m *machine) {
	c.used[m.Pool.Market] -= m.vcpus
	for _, s := range m.stocks {
		s.left++
	}
}
