package broker

import (
	"context"
	"errors"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// DoorFor returns the way in for client's programs that speak k's protocol.
func (b *Broker) DoorFor(client Client, k *kind.Kind) kind.Door {
	return &programDoor{broker: b, client: client, kind: k}
}

// A programDoor implements kind.Door.
type programDoor struct {
	broker *Broker
	client Client
	kind   *kind.Kind
}

func (d *programDoor) call(presetName string, request kind.Request) Call {
	return Call{Tool: d.kind.Type, Preset: presetName, Request: request}
}

func (d *programDoor) Preset(name string) (*kind.Preset, *preset.Refusal) {
	p, refusal := d.broker.Usable(d.client, name)
	if refusal != nil {
		return nil, refusal
	}
	if p.Kind != d.kind {
		return nil, presetChanged(name)
	}
	return p.Preset, nil
}

func (d *programDoor) Check(presetName string, request kind.Request) (kind.Action, *preset.Refusal) {
	admitted, refusal := d.broker.Check(d.client, d.call(presetName, request))
	return admitted.Action, refusal
}

func (d *programDoor) Do(ctx context.Context, presetName string, request kind.Request) *preset.Refusal {
	result := d.broker.Do(ctx, d.client, d.call(presetName, request))
	result.Share.Release()
	// The program has had its answer, so only the user can be told.
	for _, note := range result.Notes {
		d.broker.warn(errors.New(note))
	}
	return result.Refusal
}

func (d *programDoor) Reject(presetName string, request kind.Request, refusal *preset.Refusal) {
	d.broker.Reject(d.client, d.call(presetName, request), refusal)
}
