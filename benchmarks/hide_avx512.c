// Preloaded, this makes a process see a CPU that has AVX2 and nothing wider.
// ONNX Runtime has no setting for that, and OpenVINO crashes on the recogniser under oneDNN's.
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { EXTENDED_FEATURES = 7, CPUID_LENGTH = 2 };

static long allow_cpuid(int allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed); }

static void answer_cpuid(int number, siginfo_t *fault, void *context) {
  greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
  const unsigned char *code = (const unsigned char *)registers[REG_RIP];
  if (fault->si_code != SI_KERNEL || code[0] != 0x0f || code[1] != 0xa2) {
    signal(number, SIG_DFL);  // A real fault, which now recurs.
    return;
  }
  unsigned leaf = registers[REG_RAX], part = registers[REG_RCX], a, b, c, d;
  allow_cpuid(1);
  __cpuid_count(leaf, part, a, b, c, d);
  allow_cpuid(0);
  if (leaf == EXTENDED_FEATURES) {
    a = c = d = 0;
    b &= part ? 0 : bit_AVX2 | bit_BMI | bit_BMI2;
  }
  registers[REG_RAX] = a, registers[REG_RBX] = b, registers[REG_RCX] = c, registers[REG_RDX] = d;
  registers[REG_RIP] += CPUID_LENGTH;
}

// Paddle installs a handler of its own, which would take each CPUID for a crash.
int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  typeof(sigaction) *real = dlsym(RTLD_NEXT, "sigaction");
  const int is_rival = number == SIGSEGV && action && action->sa_sigaction != answer_cpuid;
  return real(number, is_rival ? NULL : action, old);
}

// TVM does the same by the older call.
sighandler_t signal(int number, sighandler_t handler) {
  typeof(signal) *real = dlsym(RTLD_NEXT, "signal");
  return number == SIGSEGV && handler != SIG_DFL ? SIG_DFL : real(number, handler);
}

__attribute__((constructor)) static void trap_cpuid(void) {
  struct sigaction action = {.sa_sigaction = answer_cpuid, .sa_flags = SA_SIGINFO};
  if (sigaction(SIGSEGV, &action, NULL) || allow_cpuid(0)) {
    perror("AVX-512 cannot be hidden on this machine");
    _exit(1);
  }
}
