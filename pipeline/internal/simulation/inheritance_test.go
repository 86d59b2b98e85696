package simulation

import (
	"path/filepath"
	"testing"
)

func TestTheContractHoldsWhenRebuildsInherit(t *testing.T) {
	root := filepath.Join(scratch(t), "disks")
	for _, list := range []string{"rebuilds", "repair", "rebuilds,truncation,-upgrade", "rebuilds,upgrade", "rebuilds,expiry,strays,tombstones"} {
		inherited := 0
		for seed := range uint64(20) {
			o := trial{seed: seed, forced: "inheritance,-lost-log,-cut-log," + list}.simulate(root)
			if len(o.breaches) > 0 {
				t.Fatal(o)
			}
			inherited += o.seen[idsInherited]
		}
		if inherited == 0 {
			t.Errorf("no rebuild has taken ids from the logs in the weather %s", list)
		}
	}
}
