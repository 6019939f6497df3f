// Counts the pixels of text on a page:
// CGO_CFLAGS=-IDIR CGO_LDFLAGS=-LDIR go run detect.go page.f32
package main

// #cgo LDFLAGS: -ldet
// #include <stdlib.h>
// #include "det.h"
import "C"

import (
	"fmt"
	"log"
	"os"
	"unsafe"
)

func main() {
	page, err := os.ReadFile(os.Args[1])
	if err != nil || len(page) != 4*3*640*640 {
		log.Fatal("give a page of floats")
	}
	// A struct that C reads may not point to Go's memory.
	shape, data := (*[4]C.int64_t)(C.malloc(8*4)), C.CBytes(page)
	defer C.free(unsafe.Pointer(shape))
	defer C.free(data)
	*shape = [4]C.int64_t{1, 3, 640, 640}

	model := C.det_open(0)
	defer C.det_close(model)
	input := C.outboard_tensor{dtype: C.OUTBOARD_FLOAT32, rank: 4, shape: &shape[0], data: data}
	var output C.outboard_tensor
	var message [512]C.char
	if C.det_run(model, &input, &output, &message[0], 512) != 0 {
		log.Fatal(C.GoString(&message[0]))
	}
	defer C.det_free(&output)

	sizes, text := unsafe.Slice(output.shape, output.rank), 0
	for _, chance := range unsafe.Slice((*float32)(output.data), sizes[2]*sizes[3]) {
		if chance > 0.3 {
			text++
		}
	}
	fmt.Println(text, "pixels of text")
}
