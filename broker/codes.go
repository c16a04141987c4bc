package broker

import (
	"errors"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/preset"
)

// The codes that the pipeline adds to the check's.
const (
	Locked            preset.Code = "locked"
	UnknownPreset     preset.Code = "unknown_preset"
	PresetUnconfirmed preset.Code = "preset_unconfirmed"
	ApprovalPending   preset.Code = "approval_pending"
	TooManyPending    preset.Code = "too_many_pending"
	RateLimited       preset.Code = "rate_limited"
	SecretUnavailable preset.Code = "secret_unavailable"
	AuditUnavailable  preset.Code = "audit_unavailable"
	UnknownEnv        preset.Code = "unknown_env"
	EnvRequired       preset.Code = "env_required"
	EnvNotAllowed     preset.Code = "env_not_allowed"
	HostNotAllowed    preset.Code = "host_not_allowed"
	KeyRevoked        preset.Code = "key_revoked"
	ToolDisabled      preset.Code = "tool_disabled"
	WriteDisabled     preset.Code = "write_disabled"
	NotRevealable     preset.Code = "not_revealable"
	SecretExists      preset.Code = "secret_exists"
	UpstreamFailed    preset.Code = "upstream_failed"
)

// explain is the one place where the home's errors become an agent's answers.
func explain(presetName string, err error) *preset.Refusal {
	_, bad := errors.AsType[home.BadPresetError](err)
	_, unbound := errors.AsType[*home.UnboundError](err)
	_, moved := errors.AsType[*home.MovedError](err)
	switch {
	case errors.Is(err, home.ErrLocked):
		return Locked.Refuse("%v, so no call goes out; tell the user if you need it", home.ErrLocked)
	case errors.Is(err, home.ErrUnknownPreset):
		return UnknownPreset.Refuse("%v; list_presets shows those that you can use", err)
	case bad: // the parser's words could quote the file
		return PresetUnconfirmed.Refuse("the file of preset %s has a fault; the user can see it with `warden preset list`", presetName)
	case errors.Is(err, home.ErrUnconfirmed), errors.Is(err, home.ErrNoManifest):
		return PresetUnconfirmed.Refuse("%v; ask the user to review it", err)
	case moved:
		return SecretUnavailable.Refuse("Warden's home was moved; `warden doctor` tells the user how to mend that")
	case unbound:
		return SecretUnavailable.Refuse("%v; only the user can change that", err)
	default:
		return SecretUnavailable.Refuse("%v", err)
	}
}

func auditFailure(err error) *preset.Refusal {
	return AuditUnavailable.Refuse("%v; nothing was sent, and the user must mend this first", err)
}
