// A dynamically linked Go program. It prints its count of CPUs, and has a child print its own.
package main

// static int nothing(void) { return 0; }
import "C"

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
)

func main() {
	fmt.Printf("cpus=%d\n", runtime.NumCPU()+int(C.nothing()))
	child := exec.Command(os.Args[1], os.Args[2:]...)
	child.Stdout = os.Stdout
	if child.Run() != nil {
		os.Exit(1)
	}
}
