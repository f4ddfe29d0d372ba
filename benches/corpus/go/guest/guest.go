// Package guest holds what every Go workload shares: its entry point, seeded inputs and the checksum.
package guest

import (
	"math/bits"
	"os"
	"strconv"
)

var checksum uint64 = 0xcbf29ce484222325

// Add mixes a number into the checksum.
func Add(value uint64) {
	checksum = bits.RotateLeft64((checksum^value)*0x100000001b3, 23)
}

// AddBytes mixes bytes into the checksum.
func AddBytes(bytes []byte) {
	for _, b := range bytes {
		Add(uint64(b))
	}
}

var state uint64

// Below returns a number in [0, limit) from a SplitMix64 generator.
func Below(limit int) int {
	state += 0x9e3779b97f4a7c15
	z := (state ^ state>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return int((z ^ z>>31) >> 32 * uint64(limit) >> 32)
}

// Main reads the work size, runs the workload and prints its checksum.
func Main(run func(work int)) {
	work, err := strconv.Atoi(os.Args[len(os.Args)-1])
	if err != nil {
		panic("the only argument is the work size")
	}
	run(work)
	os.Stdout.WriteString(strconv.FormatUint(checksum, 16) + "\n")
}
