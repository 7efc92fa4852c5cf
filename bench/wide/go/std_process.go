package main

import (
	"bytes"
	"log"
	"os/exec"
	"strconv"
)

func init() { jobs["std_process"] = stdProcess }

// stdProcess starts a program, and collects the size bytes that it writes.
func stdProcess(size, seed int) int {
	var stdout, stderr bytes.Buffer
	command := exec.Command("head", "-c", strconv.Itoa(size+seed), "/dev/zero")
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); err != nil {
		log.Fatal(err)
	}
	return mix(command.ProcessState.ExitCode(), stdout.Len()+stderr.Len())
}
