/* What library.c needs of the operating system. */
#define _GNU_SOURCE
#define _CRT_RAND_S
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef _WIN32
#include <malloc.h>
#include <windows.h>

#define free_block _aligned_free

static long usable_cpus(void) {
  DWORD_PTR own = 1, all;
  GetProcessAffinityMask(GetCurrentProcess(), &own, &all);
  return own ? __builtin_popcountll(own) : 1;
}

static int64_t entropy(void) {
  unsigned high = 0, low = 0;
  rand_s(&high);
  rand_s(&low);
  return (int64_t)(high >> 1) << 32 | low;
}

/* Workers never end, so their code must stay even if the library is closed. */
static void stay_loaded(void) {
  HMODULE own;
  GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     (const char *)stay_loaded, &own);
}

/* A DLL needs a real file, which cannot be deleted while it is loaded. */
static int64_t load_operators(const char *binary, size_t size) {
  WCHAR folder[MAX_PATH + 1], path[MAX_PATH];
  DWORD written = 0;
  int64_t result[2] = {0};
  if (!GetTempPathW(MAX_PATH + 1, folder) || !GetTempFileNameW(folder, L"obd", 0, path)) return 0;
  HANDLE file = CreateFileW(path, GENERIC_WRITE, 0, NULL, OPEN_EXISTING, 0, NULL);
  if (file != INVALID_HANDLE_VALUE) {
    WriteFile(file, binary, size, &written, NULL);
    CloseHandle(file);
  }
  HMODULE library = written == size ? LoadLibraryW(path) : NULL;
  if (!library) {
    DeleteFileW(path);
    return 0;
  }
  ((int (*)(void *, void *, int, int64_t *))GetProcAddress(library, "__tvm_ffi_address_of_run"))(
      NULL, NULL, 0, result);
  return result[1];
}

#else
#include <dlfcn.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#define free_block free
#define stay_loaded() /* The linker is told. */

static int read_numbers(const char *path, long *first, long *second) {
  FILE *file = fopen(path, "re");
  int count = file ? fscanf(file, "%ld %ld", first, second) : 0;
  if (file) fclose(file);
  return count;
}

/* Those of the affinity, but no more than the container's quota, rounded up. */
static long usable_cpus(void) {
  cpu_set_t set;
  long count = sched_getaffinity(0, sizeof set, &set) ? CPU_SETSIZE : CPU_COUNT(&set);
  long quota = 0, period = 0, unused;
  if (read_numbers("/sys/fs/cgroup/cpu.max", &quota, &period) != 2) {
    read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", &quota, &unused);
    read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_period_us", &period, &unused);
  }
  return quota > 0 && period > 0 && quota < count * period ? (quota + period - 1) / period : count;
}

static int64_t entropy(void) {
  uint64_t bits = clock();
  if (getrandom(&bits, sizeof bits, GRND_NONBLOCK) < 0) bits = bits * 6364136223846793005u + time(0);
  return bits >> 1;
}

/* The loader knows a library by its path, so the descriptor is never closed and reused. */
static int64_t load_operators(const char *binary, size_t size) {
  int file = memfd_create("outboard", MFD_CLOEXEC);
  char path[32];
  int64_t result[2] = {0};
  snprintf(path, sizeof path, "/proc/self/fd/%d", file);
  int is_written = file >= 0 && write(file, binary, size) == (ssize_t)size;
  void *library = is_written ? dlopen(path, RTLD_NOW) : NULL;
  if (!library) {
    if (file >= 0) close(file);
    return 0;
  }
  ((int (*)(void *, void *, int, int64_t *))dlsym(library, "__tvm_ffi_address_of_run"))(
      NULL, NULL, 0, result);
  return result[1];
}
#endif
