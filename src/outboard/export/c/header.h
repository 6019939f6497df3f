/* The model NAME, compiled by Outboard. Link with -lNAME. */
#ifndef OUTBOARD_NAME_H
#define OUTBOARD_NAME_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef OUTBOARD_TYPES
#define OUTBOARD_TYPES
enum { DTYPES };
/* Elements are in row-major order, with no gaps. A boolean is a byte. */
typedef struct { int32_t dtype; int32_t rank; const int64_t *shape; void *data; } outboard_tensor;
/* An input or an output. A size that varies from call to call is -1. Names are UTF-8. */
typedef struct { const char *name; int32_t dtype; int32_t rank; const int64_t *shape; } outboard_port;
#endif

typedef struct NAME_model NAME_model;

/* `threads` work on each call, the caller included; 0 is the default. NULL on failure. */
NAME_model *NAME_open(int threads);
/* Takes one tensor for each input, and fills one for each output. Any number of threads may call it
   at once. It returns 0, or else leaves the outputs empty and writes a message of up to `size` bytes
   to `error`, which may be NULL. */
int NAME_run(NAME_model *model, const outboard_tensor *inputs, outboard_tensor *outputs,
    char *error, size_t size);
/* Frees an output, which may outlive its model, and leaves it empty. */
void NAME_free(outboard_tensor *output);
/* No call may be in progress. */
void NAME_close(NAME_model *model);
/* Releases now the memory that the last call did not need. */
void NAME_shrink(NAME_model *model);

int NAME_input_count(void);
int NAME_output_count(void);
/* NULL if there is none with this index. */
const outboard_port *NAME_input(int index);
const outboard_port *NAME_output(int index);
/* The target whose code this CPU runs, such as "avx2". NULL if the library has none for it. */
const char *NAME_target(void);

#ifdef __cplusplus
}
#endif
#endif
