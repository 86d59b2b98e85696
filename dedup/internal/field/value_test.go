package field

import (
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"testing"
)

// Ids are made of these spellings, and stored.
func TestSpellingsArePinned(t *testing.T) {
	fresh := func() *Scratch { return new(Scratch) }
	for want, got := range map[string]Value{
		"17":                            fresh().Float(17),
		"1152921504606846976":           fresh().Float(1 << 60),
		"0.10000000149011612":           fresh().Float(float64(float32(0.1))),
		"0.0000001":                     fresh().Float(1e-7),
		"-0":                            fresh().Float(math.Copysign(0, -1)),
		"NaN":                           fresh().Float(math.NaN()),
		"0":                             fresh().Decimal([]byte{0, 0}, 5),
		"-1.28":                         fresh().Decimal([]byte{0x80}, 2),
		"0.001":                         fresh().Decimal([]byte{100}, 5),
		"1200":                          fresh().Decimal([]byte{12}, -2),
		"12e-2147483647":                fresh().Decimal([]byte{12}, math.MaxInt32),
		"1e2147483649":                  fresh().Decimal([]byte{10}, math.MinInt32),
		"1000.000001":                   fresh().Time(1, 1),
		"-999.5":                        fresh().Time(-1, 500_000),
		"-1000.5":                       fresh().Time(-1, -500_000),
		"-9223372036854775808000":       fresh().Time(math.MinInt64, 0),
		"9223372036854775807999.999999": fresh().Time(math.MaxInt64, 999_999_999),
	} {
		if string(got.Bytes) != want {
			t.Errorf("got %s, want %s", got.Bytes, want)
		}
	}
	if got := fresh().Decimal(make([]byte, MaxDecimalLen+1), 0); got.Kind != Invalid {
		t.Errorf("a decimal past the limit is %v", got)
	}
}

func TestDecimalsAgreeWithMathBig(t *testing.T) {
	random, shortest := rand.New(rand.NewPCG(1, 2)), regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d*[1-9])?$`)
	for range 2000 {
		unscaled, scale := make([]byte, 1+random.IntN(1+random.IntN(MaxDecimalLen))), random.IntN(60)
		for i := range unscaled {
			unscaled[i] = []byte{0, 0xff, 100, byte(random.Uint32())}[random.IntN(4)]
		}
		n := new(big.Int).SetBytes(unscaled)
		if unscaled[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), 8*uint(len(unscaled))))
		}
		want := new(big.Rat).SetFrac(n, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil))
		text := new(Scratch).Decimal(unscaled, scale).Bytes
		if got, ok := new(big.Rat).SetString(string(text)); !ok || got.Cmp(want) != 0 || !shortest.Match(text) {
			t.Fatalf("%x at scale %d is %s, want %s", unscaled, scale, text, want.FloatString(scale))
		}
	}
}
