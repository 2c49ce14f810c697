package sim

import (
	"testing"

	"github.com/ebroker-project/ebroker/templates"
)

func TestWhatOneRequestLacksAnotherMayHave(t *testing.T) {
	c := NewCloud(Knobs{})
	defer c.Close()
	onDemand, spot := templates.Pool{Type: "m", Market: templates.OnDemand}, templates.Pool{Type: "m", Market: templates.Spot}
	c.SetSpotPrice("m", 0.5)
	c.SetReservation("kept", 1)
	c.SetCapacity(onDemand, 20)
	for _, step := range []struct {
		name    string
		request Request
		made    int
		cause   Cause
	}{
		{"a low bid", Request{Pool: spot, Bid: 0.4, Count: 1}, 0, BidTooLow},
		{"a higher bid", Request{Pool: spot, Bid: 0.5, Count: 1}, 1, ""},
		{"more than is reserved", Request{Pool: onDemand, Reservation: "kept", Count: 2}, 1, ReservationFull},
		{"a minimum above the stock", Request{Pool: onDemand, Count: 32, Min: 32}, 0, SoldOut},
		{"all of the stock", Request{Pool: onDemand, Count: 20}, 20, ""},
	} {
		if made, cause := c.Create(step.request); len(made) != step.made || cause != step.cause {
			t.Errorf("%s made %d machines, for the cause %q; want %d and %q", step.name, len(made), cause, step.made, step.cause)
		}
	}
}
