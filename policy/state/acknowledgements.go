package state

import (
	"context"
	"slices"
	"time"
)

// An Acknowledgement accepts the risk of one finding for a time.
type Acknowledgement struct {
	Sighting // the finding as it was agreed to

	At       time.Time `json:"at"`
	Until    time.Time `json:"until"`
	Reason   string    `json:"reason"`
	AskedBy  string    `json:"asked_by"`
	AgreedBy string    `json:"agreed_by"` // the approver, or AskedBy if policy asked for none
	// DataAsOf is how old the evidence for the finding was. Older evidence cannot end it.
	DataAsOf time.Time `json:"data_as_of"`

	// These are set if it ended before Until.
	EndedAt time.Time `json:"ended_at,omitzero"`
	Ending  Ending    `json:"ending,omitempty"`
	EndedBy string    `json:"ended_by,omitempty"` // empty if an audit ended it
}

// An Ending is why an acknowledgement ended early.
type Ending string

// The endings.
const (
	Withdrawn Ending = "withdrawn"
	Replaced  Ending = "replaced" // by a later one of the same finding
	Worsened  Ending = "worsened"
	Resolved  Ending = "resolved"
)

// InForce reports whether it has neither ended nor run out.
func (a *Acknowledgement) InForce(now time.Time) bool { return a.Ending == "" && now.Before(a.Until) }

type acknowledgementList []Acknowledgement

func (acknowledgementList) keepUntil() time.Time { return time.Time{} }

// Acknowledgements returns them oldest first, with those of the past two
// years. The list is shared, and must not be changed.
func (s *State) Acknowledgements(ctx context.Context) ([]Acknowledgement, error) {
	lists, err := s.acknowledgements.current(ctx)
	if lists[0] == nil {
		return nil, err
	}
	return *lists[0], nil
}

// UpdateAcknowledgements atomically replaces the list with what change makes of
// it, unless that is nil. change owns its argument, and may run more than once.
func (s *State) UpdateAcknowledgements(ctx context.Context, change func([]Acknowledgement) []Acknowledgement) error {
	return s.acknowledgements.change(ctx, 0, func(list *acknowledgementList) (*acknowledgementList, error) {
		if list == nil {
			list = &acknowledgementList{}
		}
		if *list = change(*list); *list == nil {
			return nil, errUnchanged
		}
		*list = slices.DeleteFunc(*list, func(a Acknowledgement) bool { return s.now().Sub(a.Until) > pastRetention })
		return list, nil
	})
}
