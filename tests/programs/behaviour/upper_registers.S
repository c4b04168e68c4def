/* Exits with 0 if xmm16 and ymm31 survive the first use of a zmm register. It needs no C library,
 * which might use one first. */
        .globl _start
_start: mov $0x1234567, %ebx
        vmovq %rbx, %xmm16
        vpbroadcastq %rbx, %ymm31
        lea 1f(%rip), %rax
        jmp *%rax
1:      vpxorq %zmm0, %zmm0, %zmm0
        lea 2f(%rip), %rax
        jmp *%rax
2:      vmovq %xmm16, %rcx
        vextracti64x2 $1, %ymm31, %xmm1
        vmovq %xmm1, %rdx
        xor %edi, %edi
        xor %rbx, %rcx
        xor %rbx, %rdx
        or %rcx, %rdx
        setnz %dil
        mov $231, %eax /* exit_group */
        syscall
        .section .note.GNU-stack, "", @progbits
