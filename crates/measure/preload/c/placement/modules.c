/* Finds the library that holds an address, and classifies it by its file name. */
#include "modules.h"

#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

/* A file name matches if no letter follows the stem, or whatever follows if the stem ends in '*'. */
static const struct {
    enum module_kind kind;
    const char *stems;
} known[] = {
    {MODULE_OPENMP, "libgomp libomp libiomp libnvomp libcraymp libxlsmp"},
    {MODULE_POOL, "libopenblas* libscipy_openblas* libblas libcblas liblapack libblis libmkl "
                  "libarmpl libtbb libc10 libtorch libarrow libpocl libjvm"},
    /* MPI, and the layers below it */
    {MODULE_HELPER, "libmpi libmpich* libmpitrampoline libopen-pal libopen-rte libprrte libpmi "
                    "libpmix mca libmca libucs libucp libuct libucc libfabric libpsm libpsmx "
                    "libibverbs librdmacm libhcoll libsharp"},
    /* GPUs */
    {MODULE_HELPER, "libcuda libcudart libcupti libnvidia libnccl libamdhip libamdocl libhsa "
                    "libhsakmt librccl libze libigdrcl libomptarget"},
    {MODULE_HELPER, "libjemalloc libtcmalloc libmimalloc"},
    {MODULE_WRAPPER, "libstdc++ libc++ libboost_thread libglib libQt5Core libQt6Core libstd "
                     "libasan libtsan liblsan libclang_rt"},
};

static const char INTERPRETERS[] = "libpython libpypy libR libruby libperl libjulia";

static bool matches(const char *name, const char *stems) {
    while (*stems) {
        size_t length = strcspn(stems, " *");
        if (!strncmp(name, stems, length) && (stems[length] == '*' || !isalpha((unsigned char)name[length])))
            return true;
        stems += length + strspn(stems + length, " *");
    }
    return false;
}

static enum module_kind kind_of(const char *name) {
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (matches(name, known[i].stems)) return known[i].kind;
    const char *preloads = getenv("LD_PRELOAD");
    return preloads && strstr(preloads, name) ? MODULE_WRAPPER : MODULE_PROGRAM;
}

struct search {
    ElfW(Addr) address;
    struct module found;
};

static int try_module(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    struct search *search = data;
    for (unsigned i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        ElfW(Addr) offset = search->address - info->dlpi_addr - segment->p_vaddr;
        if (segment->p_type != PT_LOAD || offset >= segment->p_memsz) continue;
        search->found = (struct module){.name = info->dlpi_name, .segments = info->dlpi_phdr,
                                        .segment_count = info->dlpi_phnum, .base = info->dlpi_addr};
        return 1;
    }
    return 0;
}

/* Uses _dl_find_object, from glibc 2.35, which takes no lock that the child of a fork could inherit
 * held. */
static bool find_without_lock(const void *address, struct module *module) {
#ifdef DLFO_STRUCT_HAS_EH_DBASE
#pragma weak _dl_find_object
    struct dl_find_object found;
    if (!_dl_find_object || _dl_find_object((void *)address, &found)) return false;
    *module = (struct module){.name = found.dlfo_link_map->l_name, .base = found.dlfo_link_map->l_addr,
                              .segments = (const void *)getauxval(AT_PHDR), .segment_count = getauxval(AT_PHNUM)};
    if (!*module->name) return true;
    const ElfW(Ehdr) *file = found.dlfo_map_start;
    if (memcmp(file->e_ident, ELFMAG, SELFMAG)) return false;
    module->segments = (const void *)((const char *)file + file->e_phoff);
    module->segment_count = file->e_phnum;
    /* patchelf moves the program headers, and their file offset then says nothing about their
     * address. */
    return file->e_phoff == sizeof *file;
#else
    (void)address, (void)module;
    return false;
#endif
}

/* It avoids dladdr, which waits while another thread runs a constructor that may be waiting for
 * us. */
struct module module_at(const void *address) {
    struct search search = {.address = (ElfW(Addr))address};
    if (!find_without_lock(address, &search.found) && !dl_iterate_phdr(try_module, &search))
        return (struct module){.name = "generated code"};
    struct module module = search.found;
    if (!*module.name) {
        module.name = program_invocation_short_name;
        return module;
    }
    const char *slash = strrchr(module.name, '/');
    if (slash) module.name = slash + 1;
    module.kind = kind_of(module.name);
    module.is_library = !matches(module.name, INTERPRETERS);
    return module;
}

/* musl has no backtrace. */
#pragma weak backtrace

struct module module_starting(const void *routine, const void *caller) {
    /* The routine comes first, because a tail call hides the caller. */
    struct module module = module_at(routine);
    if (module.kind != MODULE_PROGRAM && module.kind != MODULE_WRAPPER) return module;
    module = module_at(caller);
    if (module.kind != MODULE_WRAPPER) return module;

    void *frames[12];
    int count = backtrace ? backtrace(frames, sizeof frames / sizeof *frames) : 0, frame = 0;
    while (frame < count && frames[frame] != caller) frame++;
    for (; frame < count; frame++) {
        struct module outer = module_at(frames[frame]);
        if (outer.kind != MODULE_WRAPPER) return outer;
    }
    module.kind = MODULE_PROGRAM;
    return module;
}

bool module_mentions(const struct module *module, const char *text) {
    for (unsigned i = 0; i < module->segment_count; i++) {
        const ElfW(Phdr) *segment = &module->segments[i];
        if (segment->p_type != PT_LOAD || (segment->p_flags & (PF_R | PF_W)) != PF_R) continue;
        if (memmem((void *)(module->base + segment->p_vaddr), segment->p_filesz, text, strlen(text)))
            return true;
    }
    return false;
}
