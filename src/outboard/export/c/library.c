/* The C functions of a library: they choose a target, and call the model's own entry points. */
#include "system.h"

#include <stdlib.h>
#include <string.h>
#ifdef __x86_64__
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

#pragma GCC visibility push(default)
#include "header.h"
#pragma GCC visibility pop

#define COUNT(array) ((int)(sizeof(array) / sizeof(*(array))))

typedef void entry_point(int64_t *record);
struct variant {
  const char *target;
  int (*runs_here)(void);
  const char *run, *shrink, *close, *assist, *serve, *description;
  const char *const *constants;
};
struct blob {
  const char *start;
  size_t size;
};

#ifdef __x86_64__
#define HAS __builtin_cpu_supports
static int runs_x86_64(void) { return 1; }
static int runs_avx2(void) {
  unsigned a, b, c, d;
  __builtin_cpu_init();
  return HAS("avx2") && HAS("fma") && __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C);
}
static int runs_avx512(void) {
  return runs_avx2() && HAS("avx512f") && HAS("avx512cd") && HAS("avx512vl") && HAS("avx512bw") &&
         HAS("avx512dq");
}
/* A bit of EAX or ECX in a part of CPUID's leaf 7. Older compilers have no names for these. */
static inline int has_extension(unsigned part, int bit) {
  unsigned a, b, c, d;
  return __get_cpuid_count(7, part, &a, &b, &c, &d) && ((part ? a : c) >> bit & 1);
}
static inline int runs_avx2_zen3(void) { return runs_avx2() && has_extension(0, 9); }
static inline int runs_avx2_vnni(void) { return runs_avx2() && has_extension(1, 4); }
static inline int runs_avx512_vnni(void) { return runs_avx512() && has_extension(0, 11); }
#else
static int runs_neon(void) { return 1; }
static inline int runs_neon_dot(void) { return getauxval(AT_HWCAP) >> 20 & 1; }
#endif

/* The words of runtime/abi.py, and the model's ports, variants and custom operators. */
#include "tables.h"

struct NAME_model {
  int64_t words[MODEL_WORDS], libraries[LIBRARY_COUNT + 1];
  const struct variant *variant;
};

static _Alignas(64) int64_t pool[MOST_THREADS * INBOX_WORDS];

static const struct variant *best_variant(void) {
  for (int k = 0; k < COUNT(variants); ++k)
    if (variants[k].runs_here()) return &variants[k];
  return NULL;
}

static long default_threads(void) {
  const char *own = getenv("OUTBOARD_THREADS"), *shared = getenv("OMP_NUM_THREADS");
  char *end;
  if (own && *own) {
    long count = strtol(own, &end, 10);
    return *end ? 0 : count;
  }
  long count = shared ? strtol(shared, &end, 10) : 0;
  if (count < 1 || (*end && *end != ',')) count = usable_cpus();
  return count < MOST_THREADS ? count : MOST_THREADS;
}

NAME_model *NAME_open(int threads) {
  static _Atomic int64_t loaded[LIBRARY_COUNT + 1];
  const struct variant *variant = best_variant();
  long count = threads ? threads : default_threads();
  NAME_model *model = variant && count > 0 && count <= MOST_THREADS ? calloc(1, sizeof *model) : NULL;
  if (!model) return NULL;
  stay_loaded();
  for (int k = 0; k < LIBRARY_COUNT; ++k) {
    if (!loaded[k]) loaded[k] = load_operators(libraries[k].start, libraries[k].size);
    if (!(model->libraries[k] = loaded[k])) {
      free(model);
      return NULL;
    }
  }
  model->variant = variant;
  model->words[MODEL_THREADS] = count;
  model->words[MODEL_DESCRIPTION] = (int64_t)variant->description;
  model->words[MODEL_CONSTANTS] = (int64_t)variant->constants;
  model->words[MODEL_LIBRARIES] = (int64_t)model->libraries;
  model->words[MODEL_POOL] = (int64_t)pool;
  model->words[MODEL_SERVE] = (int64_t)variant->serve;
  model->words[MODEL_ASSIST] = (int64_t)variant->assist;
  return model;
}

void NAME_free(outboard_tensor *output) {
  if (!output) return;
  free((void *)output->shape);
  free_block(output->data);
  *output = (outboard_tensor){0};
}

static int refuse(int status, const char *message, char *error, size_t size) {
  if (error) snprintf(error, size, "%s", message);
  return status;
}

int NAME_run(NAME_model *model, const outboard_tensor *inputs, outboard_tensor *outputs,
    char *error, size_t size) {
  if (outputs) memset(outputs, 0, OUTPUT_COUNT * sizeof *outputs);
  if (!model || (INPUT_COUNT && !inputs) || !outputs)
    return refuse(STATUS_BAD_INPUT, "the model, the inputs or the outputs are NULL.", error, size);
  int64_t call[CALL_WORDS] = {
      [CALL_MODEL] = (int64_t)model->words, [CALL_INPUTS] = (int64_t)inputs,
      [CALL_OUTPUTS] = (int64_t)outputs,    [CALL_ERROR] = (int64_t)error,
      [CALL_ERROR_SIZE] = error ? size : 0, [CALL_ENTROPY] = IS_RANDOM ? entropy() : 0,
  };
  for (int k = 0; k < OUTPUT_COUNT; ++k)
    if (!(outputs[k].shape = calloc(ports[INPUT_COUNT + k].rank + 1, sizeof(int64_t))))
      call[CALL_STATUS] = refuse(STATUS_FAILED, "there is not enough memory.", error, size);
  if (!call[CALL_STATUS]) ((entry_point *)model->variant->run)(call);
  for (int k = 0; call[CALL_STATUS] && k < OUTPUT_COUNT; ++k) NAME_free(&outputs[k]);
  return call[CALL_STATUS];
}

void NAME_shrink(NAME_model *model) {
  if (model) ((entry_point *)model->variant->shrink)(model->words);
}

void NAME_close(NAME_model *model) {
  if (model) ((entry_point *)model->variant->close)(model->words);
  free(model);
}

int NAME_input_count(void) { return INPUT_COUNT; }

int NAME_output_count(void) { return OUTPUT_COUNT; }

const outboard_port *NAME_input(int index) {
  return index >= 0 && index < INPUT_COUNT ? &ports[index] : NULL;
}

const outboard_port *NAME_output(int index) {
  return index >= 0 && index < OUTPUT_COUNT ? &ports[INPUT_COUNT + index] : NULL;
}

const char *NAME_target(void) { return best_variant() ? best_variant()->target : NULL; }
