// The peers of std_buffered, std_copy_file and std_proxy.
package main

import (
	"bufio"
	"bytes"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"sync"
)

func init() {
	jobs["std_buffered"] = bufferedWrites
	jobs["std_copy_file"] = copyFile
	jobs["std_proxy"] = proxy
}

func orStop[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

var nullFile = sync.OnceValue(func() *os.File { return orStop(os.Create("/dev/null")) })

func bufferedWrites(size, seed int) int {
	words := []string{"GET ", "/index.html ", "200 ", "a somewhat longer piece of a line ", "\n"}
	r := random{seed}
	out := bufio.NewWriter(nullFile())
	total := 0
	for range size {
		total += orStop(out.WriteString(words[r.below(len(words))]))
	}
	return orStop(total, out.Flush())
}

func listener() func() net.Listener {
	return sync.OnceValue(func() net.Listener { return orStop(net.Listen("tcp", "127.0.0.1:0")) })
}

var front, back = listener(), listener()

func dial(to net.Listener) net.Conn { return orStop(net.Dial("tcp", to.Addr().String())) }

func copyAndClose(from io.ReadCloser, to io.WriteCloser) int {
	defer from.Close()
	defer to.Close()
	return int(orStop(io.Copy(to, from)))
}

func copyFile(size, seed int) int {
	folder := os.Getenv("INPUTS")
	source, copied, saved := filepath.Join(folder, "source"), filepath.Join(folder, "copy"), filepath.Join(folder, "saved")
	if seed == 1 {
		orStop(0, os.WriteFile(source, bytes.Repeat([]byte{'x'}, size), 0o666))
	}
	total := copyAndClose(orStop(os.Open(source)), orStop(os.Create(copied)))
	sent := make(chan int)
	go func() { sent <- copyAndClose(orStop(os.Open(copied)), dial(front())) }()
	total += copyAndClose(orStop(front().Accept()), orStop(os.Create(saved)))
	orStop(0, os.Remove(copied))
	orStop(0, os.Remove(saved))
	return total + <-sent
}

var proxyBuffer = make([]byte, 64<<10)

func proxy(size, _ int) int {
	var tasks sync.WaitGroup
	block := bytes.Repeat([]byte{'x'}, min(size, 64<<10))
	tasks.Go(func() {
		connection := dial(front())
		defer connection.Close()
		for range size / len(block) {
			orStop(connection.Write(block))
		}
	})
	forwarded, received := 0, 0
	tasks.Go(func() { forwarded = copyAndClose(orStop(front().Accept()), dial(back())) })
	connection := orStop(back().Accept())
	defer connection.Close()
	for {
		count, err := connection.Read(proxyBuffer)
		if err == io.EOF {
			break
		}
		received += orStop(count, err)
	}
	tasks.Wait()
	return received + forwarded
}
