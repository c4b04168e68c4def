/* Loads the run-time that `eaves stat` names in the environment.
 *
 * The run-time is a static position-independent executable with only relative relocations. Mapping
 * it by hand, and not with dlopen, also works in static programs and with any C library.
 */
#define _GNU_SOURCE
#include "runtime.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_SEGMENTS = 16 };

struct image {
    Elf64_Ehdr file;
    Elf64_Phdr segments[MAX_SEGMENTS];
};

static int map_segment(int fd, char *base, const Elf64_Phdr *segment)
{
    size_t slack = segment->p_vaddr % getauxval(AT_PAGESZ);
    /* Data is read into the zeroed reservation, which takes care of .bss. */
    if (segment->p_flags & PF_W)
        return pread(fd, base + segment->p_vaddr, segment->p_filesz, (off_t)segment->p_offset) ==
               (ssize_t)segment->p_filesz;
    return mmap(base + segment->p_vaddr - slack, segment->p_filesz + slack,
                segment->p_flags & PF_X ? PROT_READ | PROT_EXEC : PROT_READ,
                MAP_PRIVATE | MAP_FIXED, fd, (off_t)(segment->p_offset - slack)) != MAP_FAILED;
}

static void relocate(char *base, const Elf64_Dyn *entry)
{
    size_t table = 0, bytes = 0;
    for (; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_RELA)
            table = entry->d_un.d_ptr;
        if (entry->d_tag == DT_RELASZ)
            bytes = entry->d_un.d_val;
    }
    const Elf64_Rela *relocations = (const Elf64_Rela *)(base + table);
    for (size_t i = 0; i < bytes / sizeof *relocations; i++)
        *(char **)(base + relocations[i].r_offset) = base + relocations[i].r_addend;
}

/* Maps and relocates the run-time, and returns its entry point. */
static char *map_image(int fd)
{
    struct image image;
    struct stat file;
    if (fstat(fd, &file) || file.st_uid != geteuid() ||
        pread(fd, &image, sizeof image, 0) != sizeof image ||
        memcmp(image.file.e_ident, ELFMAG, SELFMAG) || image.file.e_phoff != sizeof image.file ||
        image.file.e_phnum > MAX_SEGMENTS)
        return NULL;
    const Elf64_Phdr *first = image.segments, *end = first + image.file.e_phnum, *segment;

    size_t bytes = 0;
    for (segment = first; segment < end; segment++)
        if (segment->p_type == PT_LOAD)
            bytes = segment->p_vaddr + segment->p_memsz;
    char *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED)
        return NULL;
    for (segment = first; segment < end; segment++)
        if (segment->p_type == PT_LOAD && !map_segment(fd, base, segment)) {
            munmap(base, bytes);
            return NULL;
        }
    for (segment = first; segment < end; segment++)
        if (segment->p_type == PT_DYNAMIC)
            relocate(base, (const Elf64_Dyn *)(base + segment->p_vaddr));
    return base + image.file.e_entry;
}

static const struct eaves_runtime *runtime;

static void load(void)
{
    /* A set-uid program must not run code that its caller names. */
    const char *path = getauxval(AT_SECURE) ? NULL : getenv("EAVES_RUNTIME");
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    char *entry = map_image(fd);
    close(fd);
    if (!entry)
        return;
    struct eaves_host host = {
        .size = sizeof host,
        .shared_counts = getenv("EAVES_LEDGER"),
        .random = (const void *)getauxval(AT_RANDOM),
        .clock_gettime = clock_gettime,
        .key_create = pthread_key_create,
        .getspecific = pthread_getspecific,
        .setspecific = pthread_setspecific,
    };
    runtime = ((const struct eaves_runtime *(*)(const struct eaves_host *))entry)(&host);
    if (runtime)
        pthread_atfork(NULL, NULL, runtime->after_fork);
}

const struct eaves_runtime *eaves_load_runtime(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    pthread_once(&once, load);
    errno = saved_errno;
    return runtime;
}
