/* usage: signals sse|avx2|avx512|amx
 * Adds up vectors while a fast timer's handler overwrites every register that holds them. Prints
 * the additions made, and fails if the sums are wrong. Build with -mno-red-zone. */
#define _GNU_SOURCE
#include <eaves.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

enum { SIGNALS = 40, STEPS = 20000 };
static enum { SSE, AVX2, AVX512, AMX } isa;
static volatile sig_atomic_t signals;

_Alignas(64) const double ones[8] = {1, 1, 1, 1, 1, 1, 1, 1};
_Alignas(64) const unsigned char tile_shapes[64] = {[0] = 1, [16] = 64, [48] = 16};
_Alignas(64) double sums[8];
_Alignas(64) unsigned char tile_in[1024], tile_out[1024];

#define ASM(text, ...) __asm__ volatile(".intel_syntax noprefix\n" text "\n.att_syntax" __VA_ARGS__)
#define STEPPING(text) ASM("mov ecx, 20000\n" text, : : : "rax", "rcx", "xmm0", "xmm1", "cc", "memory")

static void on_timer(int number)
{
    (void)number;
    ASM("pcmpeqd xmm0, xmm0; pcmpeqd xmm1, xmm1", : : : "xmm0", "xmm1");
    if (isa >= AVX2)
        ASM("vzeroall");
    if (isa >= AVX512)
        ASM("vpxord zmm20, zmm20, zmm20; vpxord zmm21, zmm21, zmm21; kxorw k1, k1, k1");
    if (isa == AMX)
        ASM("ldtilecfg [rip+tile_shapes]; tilezero tmm0; tilerelease");
    signals++;
}

/* Returns the number of lanes that it added to. */
static int add_up(void)
{
    if (isa == SSE)
        STEPPING("xorpd xmm0, xmm0; movapd xmm1, [rip+ones]\n"
                 "1: addpd xmm0, xmm1; dec ecx; jnz 1b; movapd [rip+sums], xmm0");
    else if (isa == AVX2)
        STEPPING("vxorpd ymm0, ymm0, ymm0; vmovapd ymm1, [rip+ones]\n"
                 "1: vaddpd ymm0, ymm0, ymm1; dec ecx; jnz 1b; vmovapd [rip+sums], ymm0");
    else
        STEPPING("mov eax, 0x7f; kmovw k1, eax; vpxord zmm20, zmm20, zmm20; vmovapd zmm21, [rip+ones]\n"
                 "1: vaddpd zmm20%{k1%}, zmm20, zmm21; dec ecx; jnz 1b; vmovapd [rip+sums], zmm20");
    return isa == SSE ? 2 : isa == AVX2 ? 4 : 7;
}

int main(int argc, char **argv)
{
    const char *names[] = {"sse", "avx2", "avx512", "amx"};
    while (argc == 2 && isa < AMX && strcmp(argv[1], names[isa]))
        isa++;
    if (isa == AMX) {
        if (syscall(SYS_arch_prctl, 0x1023 /* ARCH_REQ_XCOMP_PERM */, 18 /* tile data */))
            return 2;
        for (size_t i = 0; i < sizeof tile_in; i++)
            tile_in[i] = (unsigned char)(i % 251);
        ASM("ldtilecfg [rip+tile_shapes]; tileloadd tmm0, [rdi+rsi]", : : "D"(tile_in), "S"(64L) : "memory");
    }
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);

    long additions = 0;
    eaves_start("sums");
    while (signals < SIGNALS) {
        int lanes = add_up();
        for (int lane = 0; lane < lanes; lane++)
            if (sums[lane] != STEPS)
                return 3;
        additions += lanes * STEPS;
    }
    eaves_stop("sums");
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);

    if (isa == AMX) {
        ASM("tilestored [rdi+rsi], tmm0", : : "D"(tile_out), "S"(64L) : "memory");
        if (memcmp(tile_in, tile_out, sizeof tile_in))
            return 4;
    }
    double counted;
    printf("%ld\n", additions);
    return eaves_read("sums", "flops_dp", &counted) == EAVES_OK && counted != (double)additions ? 5 : 0;
}
