/* Calls the library `net` from several threads of a Windows program, and prints its wrong answers. */
#include <stdio.h>
#include <windows.h>

#include "net.h"

enum { ROWS = 3000, DEPTH = 64, THREADS = 4 };
static net_model *model;
static LONG wrong;

static DWORD WINAPI work(void *number) {
  float value = (intptr_t)number, *x = malloc(sizeof(float) * ROWS * DEPTH);
  for (int k = 0; k < ROWS * DEPTH; ++k) x[k] = value;
  for (int64_t rows = 1; rows <= ROWS; rows += 97) {
    const int64_t shape[] = {rows, DEPTH};
    outboard_tensor input = {OUTBOARD_FLOAT32, 2, shape, x}, output;
    int faults = net_run(model, &input, &output, NULL, 0) || output.shape[0] != rows;
    for (int k = 0; !faults && k < rows * DEPTH; ++k) faults = ((float *)output.data)[k] != DEPTH * value;
    InterlockedAdd(&wrong, faults);
    net_free(&output);
  }
  free(x);
  return 0;
}

int main(void) {
  HANDLE threads[THREADS];
  model = net_open(2);
  for (intptr_t k = 0; k < THREADS; ++k) threads[k] = CreateThread(NULL, 0, work, (void *)k, 0, NULL);
  WaitForMultipleObjects(THREADS, threads, TRUE, INFINITE);
  char error[200];
  outboard_tensor input = {OUTBOARD_FLOAT32, 2, (const int64_t[]){0, 3}, NULL}, output;
  net_run(model, &input, &output, error, sizeof error);
  net_close(model);
  printf("%ld wrong; %s", wrong, error);
}
