package tomlfile

import (
	"errors"
	"strings"

	"github.com/BurntSushi/toml"
)

// DecodeInParts is Decode for a document whose keys belong to several structs. It parses the document once, and use
// calls decode with each struct in turn. Each Limited struct is checked before decode returns. A key that no struct
// took is an error, and so is a key with two spellings.
//
// Every error names the file, and the line if it can. A failure of decode fails the whole, even if use ignores it.
// If use fails, an unknown key is reported in its place, since a typo is the likelier cause. That is not done if the
// fault is in the key `version` or `type`, if decode was called only once, or if it stopped at a value of the wrong
// type: the struct that would have taken the key may then not have had its turn.
func (f *File) DecodeInParts(use func(decode func(into any) error) error) error {
	parts := partsDecoder{file: f}
	meta, err := f.decode(&parts.document)
	if err != nil {
		return err
	}
	parts.meta = meta

	err = use(parts.decode)
	if err == nil {
		err = parts.failure
	}
	if err == nil {
		return f.checkKeys(&parts.meta)
	}
	if parts.calls > 1 && !parts.stoppedEarly && !isAboutFormat(err) {
		if keyFault := f.checkKeys(&parts.meta); keyFault != nil {
			return keyFault
		}
	}
	if parts.failure != nil && errors.Is(err, parts.failure) {
		return err
	}
	return f.Locate(err)
}

// A partsDecoder decodes one parsed document many times, and keeps track of how that went.
type partsDecoder struct {
	file     *File
	document toml.Primitive
	meta     toml.MetaData

	calls int
	// failure is the error that decode last returned, which names the file already.
	failure error
	// stoppedEarly means that a struct was left without some of its keys.
	stoppedEarly bool
}

func (p *partsDecoder) decode(into any) error {
	p.calls++
	if err := p.meta.PrimitiveDecode(p.document, into); err != nil {
		p.stoppedEarly = true
		p.failure = p.file.reword(err)
		return p.failure
	}
	if err := p.file.checkLimited(into); err != nil {
		p.failure = err
		return err
	}
	return nil
}

// isAboutFormat reports whether err is for one of the keys that decide which other keys a document may have.
func isAboutFormat(err error) bool {
	fault, ok := errors.AsType[*KeyError](err)
	return ok && (strings.EqualFold(fault.Key, "version") || strings.EqualFold(fault.Key, "type"))
}
