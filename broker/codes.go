package broker

import (
	"errors"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/preset"
)

// The codes that the pipeline adds to those of package preset and the kinds.
const (
	Locked            preset.Code = "locked"
	UnknownPreset     preset.Code = "unknown_preset"
	PresetUnconfirmed preset.Code = "preset_unconfirmed"
	PresetChanged     preset.Code = "preset_changed"
	ApprovalPending   preset.Code = "approval_pending"
	TooManyPending    preset.Code = "too_many_pending"
	RateLimited       preset.Code = "rate_limited"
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
	// Cancelled is a call that its client gave up before its turn came.
	Cancelled preset.Code = "cancelled"
	// NotFollowed is only in the log. It is a step, such as a redirect, that would have needed a person.
	NotFollowed preset.Code = "not_followed"
)

// explain is the one place where the home's errors become an agent's answers. They hold names, and never a value.
func explain(err error) *preset.Refusal {
	bad, isBad := errors.AsType[home.BadPresetError](err)
	_, isUnbound := errors.AsType[*home.UnboundError](err)
	_, isMoved := errors.AsType[*home.MovedError](err)
	_, isVacated := errors.AsType[*home.VacatedError](err)
	switch {
	case errors.Is(err, home.ErrLocked):
		return Locked.Refuse("%v, so no call goes out; tell the user if you need it", home.ErrLocked).
			LoggedAs("%v", home.ErrLocked)
	case errors.Is(err, home.ErrUnknownPreset):
		return UnknownPreset.Refuse("%v; list_presets shows those that you can use", err).LoggedAs("%v", err)
	case isBad: // The parser's words could quote the file.
		return PresetUnconfirmed.Refuse(
			"the file of preset %s has a fault; the user can see it with `warden preset list`",
			preset.Loggable(bad.Name))
	case isMoved, isVacated:
		return preset.SecretUnavailable.Refuse(
			"Warden's home was moved or deleted; `warden doctor` tells the user how to mend that")
	case errors.Is(err, home.ErrUnconfirmed), errors.Is(err, home.ErrNoManifest):
		return PresetUnconfirmed.Refuse("%v; ask the user to review it", err).LoggedAs("%v", err)
	case isUnbound:
		return preset.SecretUnavailable.Refuse("%v; only the user can change that", err).LoggedAs("%v", err)
	default:
		return preset.SecretUnavailable.Refuse("%v", preset.Loggable(err))
	}
}

func auditFailure(err error) *preset.Refusal {
	return AuditUnavailable.Refuse("%v; nothing was sent, and the user must mend this first", err)
}
