// Generates a loop, and registers an object that names it as a JIT compiler does for debuggers.
#include <elf.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>

struct entry {
    struct entry *next, *previous;
    const void *object;
    unsigned long bytes;
};
struct {
    unsigned version, action;
    struct entry *latest, *first;
} __jit_debug_descriptor = {1};

// 1: imul %rax, %rax; dec %rdi; jnz 1b; ret
static const unsigned char LOOP[] = {0x48, 0x0f, 0xaf, 0xc0, 0x48, 0xff, 0xcf, 0x75, 0xf7, 0xc3};

static struct object {
    Elf64_Ehdr header;
    Elf64_Shdr sections[4];
    Elf64_Sym symbols[2];
    char names[16];
} object = {
    {{0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, 1}, ET_REL, EM_X86_64, 1, .e_shoff = offsetof(struct object, sections),
     .e_ehsize = sizeof(Elf64_Ehdr), .e_shentsize = sizeof(Elf64_Shdr), .e_shnum = 4, .e_shstrndx = 3},
    {{0},
     {.sh_type = SHT_NOBITS, .sh_flags = SHF_ALLOC | SHF_EXECINSTR, .sh_size = sizeof LOOP},
     {.sh_type = SHT_SYMTAB, .sh_offset = offsetof(struct object, symbols), .sh_size = sizeof object.symbols, .sh_link = 3},
     {.sh_type = SHT_STRTAB, .sh_offset = offsetof(struct object, names), .sh_size = sizeof object.names}},
    {{0}, {1, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), .st_shndx = 1, .st_size = sizeof LOOP}},
    "\0squares",
};

int main(void) {
    void *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, LOOP, sizeof LOOP);
    object.sections[1].sh_addr = (unsigned long)code;
    static struct entry entry = {.object = &object, .bytes = sizeof object};
    __jit_debug_descriptor.first = &entry;
    ((void (*)(long))code)(500000000); // @call
}
