// Finds the unwinding tables for an address, on behalf of GCC's unwinder, which is linked into every executable.
//
// The unwinder asks `_dl_find_object`, which came with glibc 2.35. A C program needs only 2.34, so that one symbol
// would keep a Bide program off systems such as RHEL 9. This definition is hidden, so shared libraries still use
// glibc's. It is also weak, so a static executable takes glibc's too.

#include <dlfcn.h>
#include <link.h>

#include "bide.h"

#if __GLIBC_PREREQ(2, 35) && !defined BIDE_LIBRARY

typedef struct {
    uintptr_t address;
    struct dl_find_object *found;
} TableSearch;

static int search_loaded_file(struct dl_phdr_info *file, size_t size, void *data) {
    (void)size;
    TableSearch *search = data;
    struct dl_find_object found = {0};
    for (const ElfW(Phdr) *segment = file->dlpi_phdr; segment < file->dlpi_phdr + file->dlpi_phnum; segment++) {
        uintptr_t start = file->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_GNU_EH_FRAME) found.dlfo_eh_frame = (void *)start;
        if (segment->p_type == PT_LOAD && search->address - start < segment->p_memsz) {
            found.dlfo_map_start = (void *)start;
            found.dlfo_map_end = (void *)(start + segment->p_memsz);
        }
    }
    if (found.dlfo_map_end) *search->found = found;
    return found.dlfo_map_end != NULL;
}

__attribute__((weak, visibility("hidden"))) int _dl_find_object(void *address, struct dl_find_object *found) {
    return dl_iterate_phdr(search_loaded_file, &(TableSearch){(uintptr_t)address, found}) ? 0 : -1;
}

#endif
