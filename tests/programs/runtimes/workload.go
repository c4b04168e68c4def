// See workload.c.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
)

func sum(results chan<- float64) {
	result := 0.0
	terms := 1000000
	// With an argument it runs long enough to get windows.
	if len(os.Args) > 1 {
		terms *= 200
	}
	for i := 1; i <= terms; i++ {
		result += 1 / float64(i)
	}
	results <- result
}

func survive(missing *int) {
	defer func() { fmt.Println(recover()) }()
	*missing = 0
}

func main() {
	results := make(chan float64)
	go sum(results)
	go sum(results)
	// The collector stops the other goroutines with signals.
	runtime.GC()
	fmt.Printf("sum %.15g\n", <-results+<-results)
	survive(nil)
	fmt.Println("child", exec.Command("sh", "-c", "exit 7").Run())
	own, _ := os.Stat("/proc/self/exe")
	fmt.Println("size", own.Size())
	os.Exit(3)
}
