// The peers of the programs that do an everyday job with the library.
package main

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/csv"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"log"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

func init() {
	jobs["access_log"] = accessLog
	jobs["tokens"] = tokens
	jobs["attachments"] = attachments
	jobs["timestamps"] = timestamps
	jobs["file_tree"] = fileTree
	jobs["udp_echo"] = udpEcho
	jobs["sales_report"] = salesReport
	jobs["dice"] = dice
}

func accessLog(size, seed int) int {
	r := random{seed}
	entry := regexp.MustCompile(`^(\S+) - (\w+) "(GET|POST) ([^ "]+)" (\d{3}) (\d+)$`)
	digits := regexp.MustCompile(`[0-9]+`)
	bytesByRoute := map[string]int{}
	for range size {
		host, user, item := r.below(256), r.below(1000), r.below(100000)
		method := "GET"
		if item%5 == 0 {
			method = "POST"
		}
		line := fmt.Sprintf(`10.0.0.%d - user%d "%s /shop/%d/items/%d" 200 %d`, host, user, method, user, item, item%5000)
		groups := entry.FindStringSubmatch(line)
		bytesByRoute[groups[3]+digits.ReplaceAllString(groups[4], ":id")] += number(groups[6])
	}
	h := 0
	for route, total := range bytesByRoute {
		h += len(route) * total
	}
	return h
}

func authenticate(key []byte, payload string) []byte {
	code := hmac.New(sha256.New, key)
	code.Write([]byte(payload))
	return code.Sum(nil)
}

func tokens(size, seed int) int {
	r, h, url := random{seed}, 0, base64.RawURLEncoding
	key := sha256.Sum256(fmt.Append(nil, "secret ", seed))
	for id := range size {
		payload := url.EncodeToString(fmt.Appendf(nil, "user=%d;role=member;session=%d", r.below(100000), id))
		token := payload + "." + url.EncodeToString(authenticate(key[:], payload))
		payload, signature, _ := strings.Cut(token, ".")
		if !hmac.Equal(must(url.DecodeString(signature)), authenticate(key[:], payload)) {
			log.Fatal("a bad signature")
		}
		h = mix(h, len(must(url.DecodeString(payload)))+int(token[len(token)-2]))
	}
	return h
}

func attachments(size, seed int) int {
	r, h := random{seed}, 0
	var block []byte
	for range size {
		block = append(block, byte(r.below(256)))
	}
	for round := range 100 {
		block[round] = byte(round)
		mail, dump := base64.StdEncoding.EncodeToString(block), hex.EncodeToString(block)
		if !bytes.Equal(must(base64.StdEncoding.DecodeString(mail)), block) ||
			!bytes.Equal(must(hex.DecodeString(dump)), block) {
			log.Fatal("the block has changed")
		}
		h = mix(h, int(mail[round])+int(dump[size+round]))
	}
	return h
}

func timestamps(size, seed int) int {
	r, h := random{seed}, 0
	counts := make([]int, 13*8)
	for range size {
		text := time.Unix(int64(r.below(2_000_000_000)), int64(r.below(1000))*1_000_000).UTC().Format(time.RFC3339Nano)
		due := must(time.Parse(time.RFC3339, text)).Add(36 * time.Hour)
		counts[int(due.Month())*8+(int(due.Weekday())+6)%7+1]++
		h = mix(h, len(text)+due.Year()+due.Hour()+len(due.Format("Mon, 02 Jan 2006 15:04:05 GMT")))
	}
	for _, count := range counts {
		h = mix(h, count)
	}
	return h
}

func fileTree(size, seed int) int {
	r, h := random{seed}, 0
	root := must(os.MkdirTemp("", "wide"))
	defer os.RemoveAll(root)
	for folder := range size {
		check(os.Mkdir(fmt.Sprintf("%s/part%d", root, folder), 0o777))
		for file := range 20 {
			text := bytes.Repeat([]byte("a line\n"), 1+r.below(200))
			check(os.WriteFile(fmt.Sprintf("%s/part%d/note%d.txt", root, folder, file), text, 0o666))
		}
	}
	for range 10 {
		check(filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ".txt") {
				h += int(must(os.Stat(path)).Size()) + len(must(os.ReadFile(path)))
			}
			return err
		}))
	}
	return h
}

func udpEcho(size, seed int) int {
	r, h := random{seed}, 0
	server, client := must(net.ListenPacket("udp", "127.0.0.1:0")), must(net.ListenPacket("udp", "127.0.0.1:0"))
	defer server.Close()
	defer client.Close()
	var serving sync.WaitGroup
	serving.Go(func() {
		buffer := make([]byte, 65535)
		for range size {
			n, sender, err := server.ReadFrom(buffer)
			check(err)
			must(server.WriteTo(buffer[:n], sender))
		}
	})
	buffer := make([]byte, 65535)
	for range size {
		must(client.WriteTo(fmt.Appendf(nil, "requests.served:%d|c", r.below(100000)), server.LocalAddr()))
		n, _, err := client.ReadFrom(buffer)
		check(err)
		h = mix(h, n)
	}
	serving.Wait()
	return h
}

type sale struct {
	id              int
	region, product string
	units           int
	price           float64
}

func salesReport(size, seed int) int {
	r, h := random{seed}, 0
	table := bytes.NewBufferString("id,region,product,units,price\n")
	for id := range size {
		fmt.Fprintf(table, "%d,region-%d,\"widget, size %d\",%d,%d.25\n",
			id, r.below(40), r.below(9), r.below(20), r.below(500))
	}
	reader, totals := csv.NewReader(table), map[string]float64{}
	must(reader.Read())
	for {
		cells, err := reader.Read()
		if err == io.EOF {
			break
		}
		check(err)
		s := sale{number(cells[0]), cells[1], cells[2], number(cells[3]), must(strconv.ParseFloat(cells[4], 64))}
		totals[s.region] += float64(s.units) * s.price
		h = mix(h, s.id+len(s.product))
	}
	for _, region := range slices.Sorted(maps.Keys(totals)) {
		h = mix(h, int(totals[region]))
	}
	return h
}

func dice(size, seed int) int {
	var deck []int
	for card := range 52 {
		deck = append(deck, card+seed)
	}
	lowCards, hits, sum := 0, 0, 0
	for range size {
		rand.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		if deck[rand.IntN(52)]-seed < 13 {
			lowCards++
		}
		for range 20 {
			if x, y := rand.Float64(), rand.Float64(); x*x+y*y < 1 {
				hits++
			}
		}
	}
	for _, card := range deck {
		sum += card
	}
	return mix(mix(sum, lowCards*10/size), hits*2/size)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
