/* usage: instructions base|avx2|avx512|fp16|amx
 * Runs short pieces of assembly, and checks eaves's counts of each against those worked out by hand.
 * It needs the groups FLOPS_DP, FLOPS_SP, DATA and BRANCH, and -mno-red-zone. */
#define _GNU_SOURCE
#include <eaves.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { UNAVAILABLE = -1 };

struct counts {
    long instructions, flops_dp, flops_sp, loads, load_bytes, stores, store_bytes, branches;
};
static const char *const QUANTITIES[] = {"instructions", "flops_dp", "flops_sp",    "loads",
                                         "load_bytes",   "stores",   "store_bytes", "branches"};

_Alignas(64) char data[4096];
/* This mask enables the 64-bit lanes 0, 1 and 3. */
_Alignas(64) const long signs[4] = {-1, -1, 0, -1};
_Alignas(64) const double ones[8] = {1, 1, 1, 1, 1, 1, 1, 1};
_Alignas(64) const unsigned short half_twos[32] = {0x4000, 0x4000, 0x4000, 0x4000};
_Alignas(64) const unsigned char tile_shapes[64] = {[0] = 1, [16] = 64, [18] = 64, [20] = 64, [48] = 16, 16, 16};

static int failures;

static __attribute__((noinline)) void mark(const char *region, void (*piece)(long), long times)
{
    eaves_start(region);
    piece(times);
    eaves_stop(region);
}

/* The code runs in a loop, so the difference between two trip counts cancels all overhead. */
static void check(const char *name, void (*piece)(long), struct counts each)
{
    const long fewer = 3, more = 3 + 37, *expected = &each.instructions;
    char first[100], second[100];
    snprintf(first, sizeof first, "%s, short", name);
    snprintf(second, sizeof second, "%s, long", name);
    mark(first, piece, fewer);
    mark(second, piece, more);
    each.instructions += 2; /* the loop's own */
    each.branches += 1;
    for (size_t i = 0; i < sizeof QUANTITIES / sizeof *QUANTITIES; i++) {
        double before, after;
        eaves_read(first, QUANTITIES[i], &before);
        eaves_read(second, QUANTITIES[i], &after);
        double found = (after - before) / (double)(more - fewer);
        if (expected[i] == UNAVAILABLE ? !isnan(found) : found != (double)expected[i]) {
            printf("%s: %s is %g, not %ld\n", name, QUANTITIES[i], found, expected[i]);
            failures++;
        }
    }
}

/* rbx points at the data. The counts are those of one pass through BODY. */
#define PIECE(name, setup, body, ...)                                                        \
    static void name##_code(long times)                                                      \
    {                                                                                        \
        __asm__ volatile(".intel_syntax noprefix\n" setup "\n9: " body "\n"                  \
                         "dec rdx; jnz 9b\n.att_syntax"                                      \
                         : "+d"(times)                                                       \
                         : "b"(data)                                                         \
                         : "rax", "rcx", "rsi", "rdi", "xmm0", "xmm1", "xmm2", "xmm3", "cc", \
                           "memory");                                                        \
    }                                                                                        \
    static void name(void) { check(#name, name##_code, (struct counts){__VA_ARGS__}); }

#define LOADS(count, bytes) .loads = count, .load_bytes = bytes
#define STORES(count, bytes) .stores = count, .store_bytes = bytes

PIECE(scalar, "", "addsd xmm0, [rbx]; mulss xmm1, xmm1; sqrtsd xmm2, xmm2; maxsd xmm3, xmm0", 4, 3, 1, LOADS(1, 8))
PIECE(sse, "", "addpd xmm0, [rbx]; mulps xmm1, xmm1; haddpd xmm2, xmm2; movaps [rbx+16], xmm3", 4, 4, 4, LOADS(1, 16), STORES(1, 16))
PIECE(not_arithmetic, "", "xorpd xmm0, xmm0; cmppd xmm1, xmm0, 0; cvtsi2sd xmm2, rax; pmaxsd xmm3, xmm0; lea rax, [rbx]; prefetcht0 [rbx]; nop dword ptr [rbx]", 7)
PIECE(dot_product, "", "dpps xmm0, xmm1, 0x71; dppd xmm2, xmm3, 0x31", 2, 3, 5)
PIECE(x87, "", "fld qword ptr [rbx]; fadd dword ptr [rbx]; fmul st, st; fstp tbyte ptr [rbx+32]", 4, 2, LOADS(2, 12), STORES(1, 10))
PIECE(stack, "", "push rax; pop rax; call 1f; jmp 2f; 1: ret; 2:", 5, LOADS(2, 16), STORES(2, 16), .branches = 3)
PIECE(update, "", "add dword ptr [rbx+64], 0; lock inc qword ptr [rbx+72]", 2, LOADS(2, 12), STORES(2, 12))
PIECE(copy_string, "", "mov rsi, rbx; lea rdi, [rbx+2048]; mov ecx, 100; rep movsq", 4, LOADS(100, 800), STORES(100, 800))
PIECE(empty_string, "", "mov rdi, rbx; xor ecx, ecx; rep stosb", 3)
PIECE(scan_string, "mov byte ptr [rbx+1030], 7", "lea rdi, [rbx+1024]; mov al, 7; mov rcx, -1; repne scasb", 4, LOADS(7, 7))
/* Each trap fires if the instrumentation has changed a flag or a register. */
PIECE(flags_survive, "", "stc; jmp 1f; 1: mov ecx, 1; mov rdi, rbx; mov eax, 0; rep stosb; jc 2f; ud2; 2: lea rcx, [rax+rcx]; jrcxz 3f; ud2; 3:", 9, STORES(1, 1), .branches = 3)
PIECE(overflow_survives, "", "mov al, 127; add al, 1; mov ecx, 0; rep stosb; jo 1f; ud2; 1: js 2f; ud2; 2:", 6, .branches = 2)

PIECE(fma256, "", "vfmadd231pd ymm0, ymm1, [rbx]; vfnmsub132ps ymm2, ymm3, ymm3; vfmadd213sd xmm1, xmm1, xmm1", 3, 10, 16, LOADS(1, 32))
PIECE(constant, "", "vaddpd ymm0, ymm0, [rip+ones]; vbroadcastsd ymm1, [rip+ones]", 2, 4, LOADS(2, 40))
PIECE(mask_move, "vmovdqa ymm3, [rip+signs]", "vmaskmovpd ymm0, ymm3, [rbx]; vmaskmovps [rbx+128], xmm3, xmm0", 2, LOADS(1, 24), STORES(1, 16))
PIECE(gather, "vpxor ymm1, ymm1, ymm1; vmovdqa ymm3, [rip+signs]", "vmovdqa ymm2, ymm3; vgatherdpd ymm0, [rbx+xmm1*8], ymm2", 2, LOADS(3, 24))
PIECE(narrow_gather, "vpxor ymm1, ymm1, ymm1", "vpcmpeqd ymm2, ymm2, ymm2; vgatherqps xmm0, [rbx+xmm1*4], xmm2", 2, LOADS(2, 8))

/* The mask sets five of the lowest 8 bits, nine of 16, and ten of 64. */
#define MASK "mov rax, 0x8000000000000f1f; kmovq k1, rax; vpxord zmm1, zmm1, zmm1"
PIECE(fma512, "", "vfmadd231pd zmm0, zmm1, [rbx]; vaddps zmm17, zmm18, zmm19", 2, 16, 16, LOADS(1, 64))
PIECE(masked, MASK, "vfmadd231pd zmm0%{k1%}, zmm1, [rbx]; vaddps zmm2%{k1%}%{z%}, zmm1, zmm1; vmulpd ymm3%{k1%}, ymm1, ymm1", 3, 14, 9, LOADS(1, 40))
PIECE(masked_scalar, MASK "; knotq k2, k1", "vaddsd xmm0%{k1%}, xmm1, xmm1; vaddsd xmm0%{k2%}, xmm1, xmm1", 2, 1)
PIECE(broadcast, MASK, "vmulpd zmm0%{k1%}, zmm1, qword ptr [rip+ones]%{1to8%}", 1, 5, LOADS(1, 8))
PIECE(masked_bytes, MASK, "vmovdqu8 zmm0%{k1%}, [rbx]; vmovupd [rbx+256]%{k1%}, zmm1; vcompressps [rbx+256]%{k1%}, zmm1", 3, LOADS(1, 10), STORES(2, 76))
PIECE(scatter, MASK, "kmovq k2, k1; vscatterdpd [rbx+ymm1*8]%{k2%}, zmm1; kmovq k2, k1; vgatherdps zmm0%{k2%}, [rbx+zmm1*4]", 4, LOADS(9, 36), STORES(5, 40))

/* The engine's decoder tables lack the remaining instructions. The trap fires unless 2 + 2 is 4. */
PIECE(half, "", "vmovdqa64 zmm0, [rip+half_twos]; vaddph zmm0, zmm0, [rip+half_twos]; vmovw eax, xmm0; cmp eax, 0x4400; je 1f; ud2; 1:", 5, LOADS(2, 128), .branches = 1)
PIECE(bfloat, "", "vdpbf16ps zmm0, zmm1, zmm1; vaddpd zmm2, zmm1, zmm1", 2, 8, UNAVAILABLE)
PIECE(tiles, "ldtilecfg [rip+tile_shapes]", "tilezero tmm0; tdpbssd tmm0, tmm1, tmm2", 2)
PIECE(tile_product, "mov eax, 64", "tileloadd tmm1, [rbx+rax]; tdpbf16ps tmm0, tmm1, tmm2", 2, 0, UNAVAILABLE, UNAVAILABLE, UNAVAILABLE, UNAVAILABLE, UNAVAILABLE)

static void allow_tiles(void)
{
    failures += syscall(SYS_arch_prctl, 0x1023 /* ARCH_REQ_XCOMP_PERM */, 18 /* tile data */) != 0;
}

static const struct {
    const char *name;
    void (*pieces[16])(void);
} SETS[] = {
    {"base", {scalar, sse, not_arithmetic, dot_product, x87, stack, update, copy_string, empty_string,
              scan_string, flags_survive, overflow_survives}},
    {"avx2", {fma256, constant, mask_move, gather, narrow_gather}},
    {"avx512", {fma512, masked, masked_scalar, broadcast, masked_bytes, scatter}},
    {"fp16", {half, bfloat}},
    {"amx", {allow_tiles, tiles, tile_product}},
};

int main(int argc, char **argv)
{
    for (size_t set = 0; argc == 2 && set < sizeof SETS / sizeof *SETS; set++)
        if (!strcmp(argv[1], SETS[set].name)) {
            for (void (*const *piece)(void) = SETS[set].pieces; *piece; piece++)
                (*piece)();
            return failures != 0;
        }
    return 2;
}
