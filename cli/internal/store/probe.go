package store

import (
	"context"
	"errors"
)

// Falsehood is a kind of write whose condition is false.
type Falsehood string

// The writes that the protocol relies on a store to refuse.
const (
	CreatePresent Falsehood = "create on a present key"
	ReplaceStale  Falsehood = "replace on a stale version"
	ReplaceAbsent Falsehood = "replace on an absent key"
	CopyStale     Falsehood = "copy of a stale version"
	DeleteStale   Falsehood = "delete of a stale version"
)

// Probe is a write whose condition is known to be false, sent to learn what the server does with it.
type Probe struct {
	Kind Falsehood
	// Key is what would be written: with Data, or for a copy with Source.
	Key, Source string
	Data        []byte
	// Version is the one that Key, or Source, is not at.
	Version Version
}

// Answer is what a server did with a probe.
type Answer int

const (
	// NoAnswer goes with an error. Being throttled, denied or cut off says nothing of conditions.
	NoAnswer Answer = iota
	// Refused means that the server itself said that the condition failed.
	Refused
	// Accepted means that the server made the write.
	Accepted
	// WorkedAround means that the server does not honour the condition, and that the Store's other methods make up for that.
	WorkedAround
)

// Prober is a Store that does not simply pass conditional writes on: it doubts refusals, or works around a server.
type Prober interface {
	// Probe sends the write as it is, and learns from the answer which precautions it can drop.
	Probe(ctx context.Context, probe Probe) (Answer, error)
}

// Send sends the probe to any store.
func (p Probe) Send(ctx context.Context, s Store) (Answer, error) {
	if prober, ok := s.(Prober); ok {
		return prober.Probe(ctx, p)
	}
	var err error
	switch p.Kind {
	case CreatePresent:
		_, err = s.Create(ctx, p.Key, p.Data)
	case ReplaceStale, ReplaceAbsent:
		_, err = s.Replace(ctx, p.Key, p.Data, p.Version)
	case CopyStale:
		err = s.Copy(ctx, p.Key, p.Source, p.Version)
	case DeleteStale:
		err = s.DeleteVersion(ctx, p.Key, p.Version)
	}
	switch {
	case err == nil:
		return Accepted, nil
	case errors.Is(err, ErrConflict):
		return Refused, nil
	}
	return NoAnswer, err
}

func (p prefixed) Probe(ctx context.Context, probe Probe) (Answer, error) {
	probe.Key, probe.Source = p.prefix+probe.Key, p.prefix+probe.Source
	return probe.Send(ctx, p.inner)
}
