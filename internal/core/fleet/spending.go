package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/internal/ledger"
)

// spansPerStint bounds a host's record, which is written at each change of work.
const spansPerStint = 32

// Spending is what a consumer's ended stints have cost in the latest day and
// month in which one ended. It spares budgets from reading the ledger.
type Spending struct {
	Consumer
	Day   Amount `json:"day"`
	Month Amount `json:"month"`
}

// Key is unique among spendings.
func (s *Spending) Key() string { return s.Provider + "\x1f" + s.TemplateID + "\x1f" + s.Account }

// Amount is money spent in the period that began at Since.
type Amount struct {
	Since time.Time `json:"since"`
	Spent float64   `json:"spent"`
}

func (a Amount) in(period ledger.Span) float64 {
	if a.Since.Before(period.From) {
		return 0
	}
	return a.Spent
}

// Outlay is what a consumer spends, on hosts that are done or on their way too.
type Outlay struct {
	// Rate is per hour.
	Rate, Today, ThisMonth float64
}

// Add adds another's.
func (o *Outlay) Add(other Outlay) {
	o.Rate, o.Today, o.ThisMonth = o.Rate+other.Rate, o.Today+other.Today, o.ThisMonth+other.ThisMonth
}

func (h *Host) consumer() Consumer {
	return Consumer{Provider: h.Provider, TemplateID: h.TemplateID, Account: h.Account}
}

func (l *Launch) consumer() Consumer {
	return Consumer{Provider: l.Provider, TemplateID: l.TemplateID, Account: l.Account}
}

// Stint is the part of the host's life, up to a time, that the ledger lacks.
func (h *Host) Stint(to time.Time) ledger.Stint {
	s := ledger.Stint{
		Provider: h.Provider, InstanceID: h.Instance.ID, TemplateID: h.TemplateID, Account: h.Account,
		Name: h.Name, Address: h.Instance.Address, Slots: h.Shape.Slots, Price: h.Price,
		Span: ledger.Span{From: cmp.Or(h.BookedTo, h.LaunchedAt), To: to}, JoinedAt: h.JoinedAt, Busy: h.Busy,
	}
	if !h.BusySince.IsZero() {
		s.Busy = append(slices.Clip(s.Busy), ledger.Span{From: h.BusySince, To: to})
	}
	return s
}

// rest notes that a host's work is over, for now.
func (f *Fleet) rest(h *host) {
	if h.BusySince.IsZero() {
		return
	}
	f.edit(h)
	h.Busy, h.BusySince = append(h.Busy, ledger.Span{From: h.BusySince, To: f.now}), time.Time{}
	if len(h.Busy) >= spansPerStint {
		f.book(h)
	}
}

// book enters a host's stint in the ledger, and its cost in its consumer's spending.
func (f *Fleet) book(h *host) {
	stint := h.Stint(f.now)
	f.edit(h)
	h.BookedTo, h.Busy, h.BusySince = f.now, nil, time.Time{}
	if stint.Length() == 0 {
		return
	}
	f.journal.ledger = append(f.journal.ledger, stint)
	if h.Price == nil {
		return
	}
	s := f.spending[h.consumer()]
	if s == nil {
		s = &Spending{Consumer: h.consumer()}
		f.spending[s.Consumer] = s
	}
	add := func(a *Amount, period ledger.Span) {
		*a = Amount{period.From, a.in(period) + *h.Price*stint.Within(period).Length().Hours()}
	}
	add(&s.Day, ledger.Day(f.now))
	add(&s.Month, ledger.Month(f.now))
	note(&f.journal.spending, s.Key(), s)
}

// outlays are those of all consumers. They are nil unless a budget needs them.
func (f *Fleet) outlays() map[Consumer]*Outlay {
	if !f.cfg.Budgeted() {
		return nil
	}
	day, month := ledger.Day(f.now), ledger.Month(f.now)
	outlays := make(map[Consumer]*Outlay, len(f.spending))
	for c, s := range f.spending {
		outlays[c] = &Outlay{Today: s.Day.in(day), ThisMonth: s.Month.in(month)}
	}
	add := func(c Consumer, price *float64, hosts int, since time.Time) {
		if v := f.templates.current[templateKey{c.Provider, c.TemplateID}]; price == nil && v != nil {
			price = v.Price // it was bought before its template had one
		}
		if price == nil || hosts == 0 {
			return
		}
		if outlays[c] == nil {
			outlays[c] = &Outlay{}
		}
		rate, life := *price*float64(hosts), ledger.Span{From: since, To: f.now}
		outlays[c].Add(Outlay{rate, rate * life.Within(day).Length().Hours(), rate * life.Within(month).Length().Hours()})
	}
	for _, h := range f.hosts {
		if h.live() {
			add(h.consumer(), h.Price, 1, cmp.Or(h.BookedTo, h.LaunchedAt))
		}
	}
	for _, l := range f.launches {
		add(l.consumer(), l.Price, l.coming(), f.now)
	}
	return outlays
}
