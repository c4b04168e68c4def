// Runs the stall that its first argument names. With a second argument it runs a twin without that stall.
package main

import (
	"math/rand"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"
)

var counters [64]int64

//go:noinline
func kernelCount(counter *int64) {
	for i := 0; i < 100_000_000; i++ {
		atomic.AddInt64(counter, 1)
	}
}

func countIn(first, second int) {
	var group sync.WaitGroup
	// A line may begin anywhere in the array.
	start := int(-uintptr(unsafe.Pointer(&counters)) % 64 / 8)
	for _, index := range []int{first, second} {
		group.Add(1)
		go func(index int) { kernelCount(&counters[start+index]); group.Done() }(index)
	}
	group.Wait()
}

//go:noinline
func kernelSplit(values []uint32, small, large []uint32) {
	for i, value := range values {
		if value < 1<<31 {
			small[i] = value
		} else {
			large[i] = value
		}
	}
}

type point [4]int32

//go:noinline
func kernelCopy(written, read, copied *point) {
	for i := int32(0); i < 150_000_000; i++ {
		written[0], written[3] = i, i
		*copied = *read
	}
}

//go:noinline
func kernelScale(from, to []float64) {
	for i, value := range from {
		to[i] = value * 0.75
	}
}

//go:noinline
func kernelDot(a, b []float64, ways int) (sum float64) {
	for i := range a {
		if ways == 1 {
			sum += a[i] * b[i]
		} else {
			b[i] = a[i] * b[i]
		}
	}
	return sum
}

//go:noinline
func kernelChase(next []int32) (at int32) {
	for i := 0; i < 15_000_000; i++ {
		at = next[at]
	}
	return at
}

func chase(pages int) {
	memory, _ := syscall.Mmap(-1, 0, pages<<12, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	syscall.Madvise(memory, syscall.MADV_NOHUGEPAGE)
	next := unsafe.Slice((*int32)(unsafe.Pointer(&memory[0])), pages<<10)
	node := func(page int) int { return page<<10 + (page^page>>6)%64<<4 }
	for page := 0; page < pages; page++ {
		next[node(page)] = int32(node((1664525*page + 1013904223) % pages))
	}
	for round := 0; round < 1+4096/pages; round++ {
		kernelChase(next)
	}
}

func pick[T any](flawed, twin T) T {
	if len(os.Args) > 2 {
		return twin
	}
	return flawed
}

func main() {
	a, b := make([]float64, 2000), make([]float64, 2000)
	switch os.Args[1] {
	case "false-sharing":
		countIn(0, pick(1, 32))
	case "true-sharing":
		countIn(0, pick(0, 32))
	case "mispredicted":
		values, small, large := make([]uint32, 1<<17), make([]uint32, 1<<17), make([]uint32, 1<<17)
		for i := range values {
			values[i] = pick(rand.Uint32(), uint32(i)<<15)
		}
		for round := 0; round < pick(1000, 4000); round++ {
			kernelSplit(values, small, large)
		}
	case "store-forwarding":
		var points [3]point
		kernelCopy(&points[0], &points[pick(0, 1)], &points[2])
	case "denormals":
		for i := range a {
			a[i] = pick(1e-310, 1.0)
		}
		for round := 0; round < pick(100_000, 500_000); round++ {
			kernelScale(a, b)
		}
	case "chain":
		for round := 0; round < 250_000; round++ {
			kernelDot(a, b, pick(1, 2))
		}
	case "tlb":
		chase(pick(8192, 1024))
	}
}
