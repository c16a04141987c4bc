package doctor

import "github.com/warden/warden/broker/home"

// checkLog verifies the chain only if the store works, since the chain's anchor is kept there.
func checkLog(h *home.Home, storeWorks bool) *area {
	a := &area{name: "log"}
	if err := h.Log.CheckWritable(); err != nil {
		a.add(Fault, "%v; no call goes out until you mend that", err)
		return a
	}
	if !storeWorks {
		return a.otherwise("writable; not verified, for want of the store")
	}
	tip, anchor, err := h.Anchor.Verify(nil)
	if err != nil {
		a.add(Fault, "%v; keep a copy, find out what changed it, and start afresh with `warden audit prune --all`", err)
		return a
	}
	return a.otherwise("%d records, chain whole", tip.Seq-anchor.Start.Seq)
}
