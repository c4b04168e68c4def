// The gravitational forces between many bodies, on two goroutines.
package main

import (
	"fmt"
	"math"
	"sync"
)

type body struct{ x, y, z, force float64 }

func pull(own, all []body) {
	for i := range own {
		sum := 0.0
		for j := range all {
			dx, dy, dz := all[j].x-own[i].x, all[j].y-own[i].y, all[j].z-own[i].z
			squared := dx*dx + dy*dy + dz*dz + 0.01
			sum += dx / (squared * math.Sqrt(squared))
		}
		own[i].force += sum
	}
}

func main() {
	all := make([]body, 2000)
	for i := range all {
		all[i] = body{x: float64(i % 13), y: float64(i % 17), z: float64(i % 19)}
	}
	for step := 0; step < 400; step++ {
		var done sync.WaitGroup
		sources := append([]body(nil), all...)
		for _, half := range [][]body{all[:1000], all[1000:]} {
			done.Add(1)
			go func(own []body) { pull(own, sources); done.Done() }(half)
		}
		done.Wait()
	}
	fmt.Println(all[7].force)
}
