package home

// An Effect is something that a change did or found, which the person should be told. The caller puts it into words.
type Effect struct {
	Type   EffectType
	Secret SecretID
	Preset string
	// List and Detail hold what the type says.
	List   []string
	Detail string
}

// EffectType says what happened, and which of an Effect's fields are set.
type EffectType int

const (
	// SecretStored means that Secret's value is now in the store called Detail.
	SecretStored EffectType = iota + 1
	// SecretFromCommand means that Secret's value is now the output of the command List.
	SecretFromCommand
	// SecretBound means that Secret may go to the targets in List.
	SecretBound
	// SecretDescribed means that Secret's tags or note were changed.
	SecretDescribed
	// SecretRemoved means that Secret was deleted.
	SecretRemoved
	// SecretMissing means that a preset names Secret, which has no value yet.
	SecretMissing
	// PlainValueUnused means that no call uses the plain value of Secret, since it has one for an environment.
	PlainValueUnused
	// PresetsUsePlainValue means that the presets in List have gone back to a secret's plain value.
	PresetsUsePlainValue
	// PresetsLackSecret means that the presets in List have lost a value that they need.
	PresetsLackSecret
	// PresetAdded means that Preset was added.
	PresetAdded
	// PresetRemoved means that Preset was deleted.
	PresetRemoved
	// PresetWarning means that Preset is wider than its user may think, as Detail says.
	PresetWarning
	// PiecesRemain means that pieces of an earlier value could not be swept from the keychain. Detail is the cause.
	PiecesRemain
	// OutcomeUnlogged means that the change was made, and the log does not say so. Detail is the cause.
	OutcomeUnlogged

	// LastEffectType lets a test see that each type has its words.
	LastEffectType = OutcomeUnlogged
)
